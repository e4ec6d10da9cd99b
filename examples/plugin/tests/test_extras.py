import numpy as np

from barca_core.plugin import FormatTrait
from barca_core.testing.serializers import SerializerSuite
from barca_core.testing.stores import StoreSuite
from barca_core.testing.tables import TableSuite
from barca_extras.npy import NpySerializer
from barca_extras.sheet import Sheet
from barca_extras.store import SqliteStore


class TestNpy(SerializerSuite):
    serializer = NpySerializer
    traits = [FormatTrait.DATA_ONLY]
    values = [np.arange(3), np.zeros((2, 2), "float32"), np.array(["é"])]


class TestSheets(TableSuite):
    reader = "sheet"
    tables = [Sheet({"n": [1, None]}), Sheet({"mixed": [1, 2.5], "pairs": [(1, 2), "x"]})]

    def same(self, one, other):
        return repr(one) == repr(other)


class TestSqlite(StoreSuite):
    store = SqliteStore
    uri = "sqlite://{folder}/cache.db"
