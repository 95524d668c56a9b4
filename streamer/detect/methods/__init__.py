"""The ways to judge a single row. Each fits scaled, complete rows, and nothing more.

Scaling, tests, limits, refits and saved state are shared, through `predictor`.
"""

from importlib import import_module
from typing import Protocol

from streamer.records import Floats
from streamer.settings import Components


class Method(Protocol):
    @property
    def floors(self) -> Floats:
        """The errors, one for each view, that the least noise in the sensors would give."""

    @property
    def ceilings(self) -> Floats:
        """The errors of a row that is far from everything. A limit must stay well under them."""

    @property
    def chosen(self) -> dict[str, float]:
        """What the fit chose, such as how many components. Later fits keep it, so that their errors compare."""

    def errors(self, rows: Floats) -> Floats:
        """Squared errors, rows by views."""

    def explain(self, rows: Floats, weights: Floats) -> Floats:
        """Each sensor's part, on any scale, in the sum of the views' errors times their weights."""

    def fill(self, rows: Floats) -> Floats:
        """Rows with an expected value in place of each NaN."""

    def transform(self, rows: Floats) -> Floats:
        """Rows by the kept components."""


def fit(name: str, rows: Floats, components: Components | None, seed: int, chosen: dict[str, float]) -> Method:
    module = name if name in ("kernel", "forest") else "linear"
    if "components" in chosen:
        components = int(chosen["components"])
    options = {key: value for key, value in chosen.items() if key != "components"}
    method: Method = getattr(import_module(f"{__name__}.{module}"), name)(rows, components, seed, **options)
    return method
