"""Sorts more rows than memory holds."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamer.errors import UserError

KeyedRows: TypeAlias = NDArray[Any]  # records, with a field named key

_STRIDE = 128  # one key in so many stays in memory


def in_order(runs: Iterable[KeyedRows]) -> Iterator[tuple[KeyedRows, float]]:
    """Blocks of about a run's size, each with the share done. Rows with one key keep their order and stay together."""
    try:
        with TemporaryFile() as spill:
            index = []
            for run in runs:
                run = run[np.argsort(run["key"], kind="stable")]
                index.append((spill.tell(), len(run), run["key"][::_STRIDE].copy(), run["key"][-1]))
                spill.write(run.tobytes())
                kind = run.dtype
            if not index:
                return
            step = max(len(marks) for _, _, marks, _ in index)
            bounds = np.unique(np.sort(np.concatenate([marks for _, _, marks, _ in index]))[::step]).tolist()
            for number, (low, high) in enumerate(zip(bounds, [*bounds[1:], 2**63 - 1], strict=True), start=1):
                parts = []
                for offset, length, marks, last in index:
                    if last >= low and marks[0] < high:
                        start = max(int(marks.searchsorted(low)) - 1, 0) * _STRIDE
                        stop = min(int(marks.searchsorted(high)) * _STRIDE, length)
                        spill.seek(offset + start * kind.itemsize)
                        part = np.frombuffer(spill.read((stop - start) * kind.itemsize), kind)
                        parts.append(part[(part["key"] >= low) & (part["key"] < high)])
                rows = np.concatenate(parts)
                yield rows[np.argsort(rows["key"], kind="stable")], number / len(bounds)
    except OSError as error:
        raise UserError(f"sorting it needs room in the temporary folder ({error.strerror}).") from None
