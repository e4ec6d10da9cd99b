import numpy as np

from barca_core.testing.serializers import SerializerSuite
from barca_core.testing.stores import StoreSuite
from barca_extras.npy import NpySerializer
from barca_extras.store import SqliteStore


class TestNpy(SerializerSuite):
    serializer = NpySerializer
    values = [np.arange(3), np.zeros((2, 2), "float32"), np.array(["é"])]


class TestSqlite(StoreSuite):
    store = SqliteStore
    uri = "sqlite://{folder}/cache.db"
