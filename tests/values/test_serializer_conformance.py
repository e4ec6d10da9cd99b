import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from barca_core.host.plugins import Host
from barca_core.plugin import FormatTrait
from barca_core.testing.serializers import SerializerSuite
from barca_csv.serializer import CsvSerializer
from barca_json.serializer import JsonSerializer
from barca_parquet.serializer import ParquetSerializer
from barca_pickle.serializer import PickleSerializer

COLUMNS = {"n": [1, 2], "s": ["a", None]}
TABLES = (pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), pa.table(COLUMNS))
TRAITS = {provider.name: provider.traits for provider in Host((), {}).registry.providers("serializer")}


class TestJson(SerializerSuite):
    serializer = JsonSerializer
    traits = TRAITS["json"]
    values = (None, 1, 1.5, "é", {"a": [True]}, list(range(30_000)))


class TestPickle(SerializerSuite):
    serializer = PickleSerializer
    traits = TRAITS["pickle"]
    values = ((1, 2), {1: {2}}, b"x" * 2_000_000, *TABLES)


class TestParquet(SerializerSuite):
    serializer = ParquetSerializer
    traits = TRAITS["parquet"]
    values = (*TABLES, pl.LazyFrame(COLUMNS))


class TestCsv(SerializerSuite):
    serializer = CsvSerializer
    traits = TRAITS["csv"]
    values = TABLES
    forced = True


def test_the_suite_catches_a_serializer_that_changes_a_value(tmp_path):
    class Careless(JsonSerializer):
        def dump(self, value, file, *, forced):
            super().dump(value, file, forced=True)

    class Suite(TestJson):
        serializer = Careless

    with pytest.raises(AssertionError):
        Suite().test_an_awkward_value_is_refused_or_comes_back_exactly(tmp_path)


def test_the_suite_catches_a_format_that_embeds_classes_and_says_otherwise(tmp_path):
    class Suite(TestPickle):
        traits = (FormatTrait.DATA_ONLY,)

    with pytest.raises(AssertionError):
        Suite().test_a_format_for_data_only_gives_back_no_class_of_ours(tmp_path)
