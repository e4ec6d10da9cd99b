"""A real ArtifactIO in a folder, and a comparison that owes nothing to the code under test."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, settings

from barca_core.host.plugins import Host
from barca_core.model.results import Artifact
from barca_core.values import fingerprint as fingerprinting
from barca_core.values import jsonable
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.libraries import DataLibraries
from barca_local.store import LocalStore

LIBRARIES = DataLibraries(Host((), {}).registry)
plain = partial(jsonable.plain, libraries=LIBRARIES)
to_json = partial(jsonable.to_json, libraries=LIBRARIES)
fingerprint = partial(fingerprinting.fingerprint, libraries=LIBRARIES)
fingerprints = partial(fingerprinting.fingerprints, libraries=LIBRARIES)


def version(library):
    return tuple(map(int, library.__version__.split(".")[:2]))


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


class Box(ArtifactIO):
    def __init__(self, root, disabled=(), options=None):
        self.folder = root / "my [env] k=é"
        registry = Host(disabled, options or {}).registry
        super().__init__(registry, LocalStore(str(self.folder), {}), str(self.folder), str(root / "scratch"))
        self.numbers = itertools.count()

    def put(self, value, serializer=None):
        staged = self.stage(value, serializer)
        name = f"artifacts/{next(self.numbers)}.{staged.extension}"
        staged.keep(name)
        return Artifact(name, staged.format, staged.digest, staged.size)

    def back(self, value, reader="", serializer=None):
        return self.load(self.put(value, serializer), reader)


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(got, expected, check_exact=True, check_index_type=True, check_column_type=True)
        assert got.attrs == expected.attrs
        for axis, other in zip(got.axes, expected.axes, strict=True):
            assert_same(axis.tolist(), other.tolist())
            for level, other_level in zip(getattr(axis, "levels", ()), getattr(other, "levels", ()), strict=True):
                assert_same(level.tolist(), other_level.tolist())
        for (_, column), (_, other) in zip(got.items(), expected.items(), strict=True):
            assert repr(column.dtype) == repr(other.dtype)
            assert_same(column.tolist(), other.tolist())
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for item, other in zip(got, expected, strict=True):
            assert_same(item, other)
    elif isinstance(expected, set | frozenset):
        assert sorted(map(repr, got)) == sorted(map(repr, expected))
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(got, expected, strict=True)
    else:
        assert repr(got) == repr(expected)
