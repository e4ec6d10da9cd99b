"""What every type of table must do. Its plugin has to be installed.

class TestSheets(TableSuite):
    reader = "sheet"
    tables = [Sheet(["n"], [(1,), (None,)])]
"""

import csv
import pickle
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import pytest

from barca_core.host.plugins import Host
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Reader
from barca_core.model.results import Artifact
from barca_core.model.serializing import FormatTrait
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.fingerprint import fingerprint
from barca_core.values.jsonable import plain, sample
from barca_core.values.tables import concatenate, split

# A float can't hold the first number.
ROWS: list[dict[str, Any]] = [
    {"key": "a", "n": 2**62 + 1, "x": 0.1 + 0.2, 'é "s"': "007"},
    {"key": "b", "n": None, "x": -1e-300, 'é "s"': None},
    {"key": "a", "n": -3, "x": 2.0, 'é "s"': "x,\ny"},
]


class TableSuite:
    """The tests that a type of table must pass.

    Set `reader` to the provider's name, and `tables` to some with whatever only this library can hold.
    """

    reader: ClassVar[Reader]
    tables: ClassVar[Sequence[Any]] = ()

    def same(self, one: Any, other: Any) -> bool:
        """Whether two tables are equal in all that a step can see. Replace it with the library's own test."""
        return self._fingerprint(one) == self._fingerprint(other)

    @pytest.fixture(autouse=True)
    def _set_up(self, tmp_path: Path) -> None:
        # Some libraries take a path for a pattern.
        registry, folder = Host((), {}).registry, str(tmp_path / "é [1] k=v")
        self._io = ArtifactIO(registry, registry.artifact_store(folder), folder, folder)
        self._libraries = self._io.libraries
        self._type = self._libraries.table_type(self.reader)

    def test_its_tables_are_of_the_class_that_it_claims(self) -> None:
        for table in (self._table(ROWS), *self.tables):
            assert isinstance(table, self._type.table_class)
            assert self._libraries.type_of(table) is self._type

    def test_no_number_changes_on_the_way_to_arrow_and_back(self) -> None:
        assert self._rows(self._table(ROWS)) == self._type.to_arrow(self._table(ROWS)).to_pylist() == ROWS

    def test_a_table_that_is_said_to_be_exact_in_arrow_is(self) -> None:
        for table in filter(self._type.is_exact_in_arrow, self.tables):
            back = self._type.from_arrow(self._type.to_arrow(table))
            assert self.same(back, table), table

    def test_a_stored_table_comes_back_the_same(self) -> None:
        for table in (self._table(ROWS), *self.tables):
            back = self._io.load(self._stored(table), self.reader)
            assert type(back) is type(table) and self.same(back, table), table

    def test_it_can_be_read_as_any_other_type_and_any_other_as_it(self) -> None:
        ours = self._stored(self._table(ROWS))
        for other in self._usable_readers():
            theirs = self._io.load(ours, other)
            assert self._rows(theirs) == self._rows(self._io.load(self._stored(theirs), self.reader)) == ROWS, other

    def test_every_format_for_tables_can_hold_it(self) -> None:
        for provider in self._io.registry.providers("serializer"):
            if FormatTrait.TABLES in provider.traits:
                # A format that is used only by request, such as a spreadsheet's, may have no 64-bit integers.
                rows = ROWS if provider.claims else [row | {"n": place} for place, row in enumerate(ROWS)]
                artifact = self._stored(self._table(rows), provider.name)
                assert self._rows(self._io.load(artifact, self.reader)) == rows, provider.name

    def test_its_csv_has_a_header_and_no_row_numbers(self, tmp_path: Path) -> None:
        table = self._libraries.collected(self._table(ROWS))
        with open(tmp_path / "rows.csv", "wb") as file:
            (self._libraries.type_of(table) or self._type).write_csv(table, file)
        with open(tmp_path / "rows.csv", encoding="utf-8", newline="") as text:
            assert [list(row) for row in csv.DictReader(text)] == [list(row) for row in ROWS]

    def test_fingerprints_follow_the_cells_their_order_and_the_names(self) -> None:
        renamed = [{name.upper(): cell for name, cell in row.items()} for row in ROWS]
        changed = [{**ROWS[0], "n": 2**62}, *ROWS[1:]]
        found = [self._fingerprint(self._table(rows)) for rows in (ROWS, ROWS[::-1], ROWS[:2], renamed, changed)]
        assert len(set(found)) == len(found)
        assert self._fingerprint(self._table(ROWS)) == found[0]

    def test_its_shape_and_its_sample_show_the_columns(self) -> None:
        shape = self._type.shape(self._table(ROWS))
        assert [column["name"] for column in shape["columns"]] == list(ROWS[0])
        assert shape["rows"] in (len(ROWS), None)
        assert sample(self._io, self._stored(self._table(ROWS)), 2) in (ROWS[:2], None)
        assert plain(self._libraries.rows(self._table(ROWS), 2), self._libraries) == ROWS[:2]

    def test_it_is_split_by_keys(self) -> None:
        parts = split(self._libraries, self._table(ROWS), ["key"], [("a",), ("b",), ("c",)])
        assert list(map(self._rows, parts.values())) == [ROWS[::2], ROWS[1:2], []]

    def test_several_keys_make_one_table(self) -> None:
        artifacts = [self._stored(self._table(ROWS))] * 2
        whole = concatenate(self._io, artifacts, ["day"], [(1,), (2,)], self.reader)
        assert self._libraries.type_of(whole) is self._type
        assert self._rows(whole) == [{**row, "day": day} for day in (1, 2) for row in ROWS]

    def test_it_reaches_another_process(self) -> None:
        back = pickle.loads(pickle.dumps(self._libraries.portable(self._table(ROWS))))
        assert (self._libraries.type_of(back), self._rows(back)) == (self._type, ROWS)

    def test_one_step_after_another_may_receive_it(self) -> None:
        for _ in range(2):
            table = self._io.load(self._stored(self._table(ROWS)), self.reader)
            with self._libraries.during_step({"rows": table}):
                assert self._rows(table) == ROWS
            self._libraries.end_step()

    def _table(self, rows: list[dict[str, Any]]) -> Any:
        return self._type.from_arrow(self._libraries.common.from_rows(rows))

    def _rows(self, table: Any) -> Any:
        return plain(table, self._libraries)

    def _fingerprint(self, table: Any) -> str:
        return fingerprint(table, self._libraries, ordered=True)

    def _stored(self, table: Any, format: str | None = None) -> Artifact:
        staged = self._io.stage(table, format)
        staged.keep(name := f"{staged.digest}.{staged.extension}")
        return Artifact(name, staged.format, staged.digest, staged.size)

    def _usable_readers(self) -> list[Reader]:
        """Those whose library is installed."""
        usable = []
        for reader in self._libraries.readers():
            with suppress(InfraError):
                usable.append(self._libraries.table_type(reader).name)
        return usable
