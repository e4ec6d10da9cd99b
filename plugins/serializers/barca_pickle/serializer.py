"""pickle, for any value that Python can copy between processes."""

import copyreg
import pickle
from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options
from barca_core.plugin.serializers import BaseSerializer


class PickleSerializer(BaseSerializer):
    """Stores any value that pickle can."""

    extension = "pkl"
    # Loading one may import the project's code, which `status` must not do.
    sampled = False

    def __init__(self, options: Options) -> None:
        read_options("pickle", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        pickler = pickle.Pickler(file, protocol=5)
        if reducers := self.libraries.lazy_reducers():
            pickler.dispatch_table = {**copyreg.dispatch_table, **reducers}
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
