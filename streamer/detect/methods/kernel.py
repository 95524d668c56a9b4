"""Reconstruction error in the feature space of an RBF kernel (Hoffmann 2007), through Nyström landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from streamer.detect.methods.neighbours import Neighbours
from streamer.detect.spectrum import Spectrum
from streamer.detect.tuning import RIDGE
from streamer.records import Floats
from streamer.settings import Components

_LANDMARKS, _MOST_ROWS = 256, 2048
_VARIANCE = 0.995
_GAMMAS = 4.0 ** np.arange(-3, 3)  # over the median squared distance between rows


@dataclass(frozen=True)
class Kernel(Neighbours):
    gamma: float
    landmarks: Floats
    projection: Floats  # from likeness to the landmarks: onto the kept components, and last onto the mean
    mean: Floats  # of the features, projected likewise

    @property
    def floors(self) -> Floats:
        return np.array([2 * self.gamma * RIDGE])

    @property
    def chosen(self) -> dict[str, float]:
        return {"components": len(self.mean) - 1, "gamma": self.gamma}

    def errors(self, rows: Floats) -> Floats:
        parts = _likeness(rows, self.landmarks, self.gamma) @ self.projection
        kept = parts[:, :-1] - self.mean[:-1]
        errors: Floats = np.maximum(1 - 2 * parts[:, -1] + self.mean[-1] - np.einsum("ij,ij->i", kept, kept), 0)
        return errors[:, None]

    def transform(self, rows: Floats) -> Floats:
        return (_likeness(rows, self.landmarks, self.gamma) @ self.projection - self.mean)[:, :-1]


def kernel(rows: Floats, components: Components | None, seed: int, gamma: float | None = None) -> Kernel:
    rows, random = rows[:: -(-len(rows) // _MOST_ROWS)], np.random.default_rng(seed)
    gamma = gamma or _best_gamma(rows, components, seed)
    landmarks = random.permutation(rows)[:_LANDMARKS]
    values, vectors = np.linalg.eigh(_likeness(landmarks, landmarks, gamma))
    sound = values > 1e-9 * values[-1]
    to_features = vectors[:, sound] / np.sqrt(values[sound])
    spectrum = Spectrum.of(_likeness(rows, landmarks, gamma) @ to_features)
    directions = np.vstack((spectrum.axes[: spectrum.count(components or _VARIANCE)], spectrum.mean)).T
    return Kernel(rows, gamma, landmarks, to_features @ directions, spectrum.mean @ directions)


def _best_gamma(rows: Floats, components: Components | None, seed: int) -> float:
    """The one that best tells held-out rows from the same rows with each sensor shuffled, which breaks relations."""
    random = np.random.default_rng(seed)
    distances = pdist(random.permutation(rows)[:_LANDMARKS], "sqeuclidean")
    scale = 1 / max(float(np.median(distances[distances > 0])), RIDGE) if distances.any() else 1.0
    learned, held_out = np.split(rows, [max(3 * len(rows) // 4, 1)])
    if not len(held_out):
        return scale
    broken = random.permuted(held_out, axis=0) + random.normal(scale=0.3, size=held_out.shape)

    def separation(gamma: float) -> float:
        model = kernel(learned, components, seed, gamma)
        high = np.quantile(model.errors(held_out), 0.99) + model.floors[0]
        return float(np.log(np.clip(model.errors(broken) / high, 1, 100)).mean())

    return float(max(scale * _GAMMAS, key=separation))


def _likeness(rows: Floats, landmarks: Floats, gamma: float) -> Floats:
    exponents: Floats = rows @ (2 * gamma * landmarks.T)
    exponents -= gamma * np.einsum("ij,ij->i", rows, rows)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(exponents.clip(-300, 0, out=exponents), out=exponents)
