"""Arrays that are held compressed. A large sweep has 100 million bins, and looks at a few at a time."""

import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BYTES = 8


class Packed:
    """A dataclass's field of integers, empty by default. `rising` ones are kept as their differences."""

    def __init__(self, *, rising: bool = False) -> None:
        self._rising = rising

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"_packed_{name}"

    def __get__(self, record: object, owner: type) -> NDArray[np.int64]:
        default: Any = ()
        return default if record is None else _unpack(getattr(record, self._name), self._rising)

    def __set__(self, record: object, values: ArrayLike) -> None:
        array, packed = np.ascontiguousarray(values, np.int64), b""
        if len(array):
            small = np.diff(array, prepend=0) if self._rising else array
            # All the first bytes, then all the second: most of those rows are zeros.
            packed = zlib.compress(small.view(np.uint8).reshape(-1, _BYTES).T.tobytes(), level=1)
        object.__setattr__(record, self._name, packed)


@lru_cache(maxsize=8)
def _unpack(packed: bytes, rising: bool) -> NDArray[np.int64]:
    rows = np.frombuffer(packed and zlib.decompress(packed), np.uint8).reshape(_BYTES, -1)
    array = np.frombuffer(rows.T.tobytes(), np.int64)
    if rising:
        array = array.cumsum()
        array.flags.writeable = False
    return array
