"""Undoes what a step does to its process, so that the next step starts as the first did."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class Surroundings:
    def __init__(self, root: str, environ: Mapping[str, str]) -> None:
        self._root = root
        # The mapping under os.environ: comparing it takes a microsecond, and is not seen as reading a variable.
        self._live: dict[bytes, bytes] = vars(os.environ)["_data"]
        self._variables = {os.fsencode(name): os.fsencode(value) for name, value in environ.items()}
        self._path = list(sys.path)
        self.restore()
        self._variables = dict(self._live)

    def restore(self) -> None:
        os.chdir(self._root)
        if self._live != self._variables:
            for name in self._live.keys() - self._variables.keys():
                del os.environb[name]
            os.environb.update(self._variables)
        if sys.path != self._path:
            sys.path[:] = self._path

    @contextmanager
    def keeping_changes(self) -> Iterator[None]:
        """A module is imported once, so what its import sets up has to last."""
        variables, path = dict(self._live), list(sys.path)
        yield
        if self._live != variables:
            for name in variables.keys() - self._live.keys():
                self._variables.pop(name, None)
            self._variables.update(self._live.items() - variables.items())
        if sys.path != path:
            self._path = list(sys.path)
