"""Stores NumPy arrays as .npy files."""

from typing import Any, BinaryIO

import numpy as np

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options


class NpySerializer:
    """The least that a serializer needs: an extension, `dump` and `load`."""

    extension = "npy"

    def __init__(self, options: Options) -> None:
        read_options("npy", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        # A subclass, such as a masked array, would come back as a plain array. barca then tries the next format.
        if type(value) is not np.ndarray or value.dtype.hasobject or value.dtype.metadata:
            raise Unfit("npy holds only plain arrays without Python objects")
        np.lib.format.write_array(file, value, allow_pickle=False)

    def load(self, stored: Stored, reader: Reader) -> Any:
        return np.load(stored.path, allow_pickle=False)
