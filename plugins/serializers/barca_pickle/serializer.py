"""pickle, for any value that Python can copy between processes."""

import copyreg
import pickle
import sys
from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options


class PickleSerializer:
    extension = "pkl"

    def __init__(self, options: Options) -> None:
        read_options("pickle", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        pickler = pickle.Pickler(file, protocol=5)
        if lazy := getattr(sys.modules.get("polars"), "LazyFrame", None):
            pickler.dispatch_table = {**copyreg.dispatch_table, lazy: _with_rows}
        try:
            pickler.dump(value)
        except (OSError, MemoryError):
            raise
        except RecursionError:
            raise Unfit("it is nested too deeply to pickle") from None
        except Exception as error:
            advice = " (use a list in its place)" if "generator" in str(error) else ""
            raise Unfit(f"{error}{advice}") from None

    def load(self, stored: Stored, reader: Reader) -> Any:
        with open(stored.path, "rb") as file:
            return pickle.load(file)


def _with_rows(lazy: Any) -> tuple[Any, ...]:
    """Left to itself, a LazyFrame pickles its query, which would read files as they are when a consumer runs it."""
    frame = lazy.collect()
    return type(frame).lazy, (frame,)
