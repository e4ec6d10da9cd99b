"""What every serializer must do.

class TestNpy(SerializerSuite):
    serializer = NpySerializer
    values = [np.arange(3), np.zeros((2, 2))]
    traits = [FormatTrait.DATA_ONLY]
"""

import datetime
import enum
import json
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast

import pytest

from barca_core.host.interfaces import Options, Serializer
from barca_core.host.plugins import Host
from barca_core.model.errors import UsageError
from barca_core.model.serializing import FormatTrait, Unfit
from barca_core.plugin.serializers import BaseSerializer
from barca_core.values.artifact_io import CheckedArtifact
from barca_core.values.fingerprint import fingerprint
from barca_core.values.jsonable import plain
from barca_core.values.libraries import DataLibraries
from barca_core.values.serializers import completed
from barca_core.values.spool import Spool


class _Level(enum.IntEnum):
    """An enum that formats tend to take for a plain number."""

    LOW = 1


class _Custom:
    """A class that a format with the trait DATA_ONLY must not give back."""


# Values that formats tend to change without a word.
TRAPS: tuple[Any, ...] = (
    *(None, True, -0.0, float("nan"), float("inf"), 2**64, "", "\ud800", b"a", bytearray(b"a"), _Level.LOW),
    *([], {}, (1, 2), [(1, 2)], {1, 2}, {1: "a"}, {"b": 1, "a": 1.0}, OrderedDict(a=1), [datetime.date(2020, 1, 2)]),
)


class SerializerSuite:
    """The tests that a serializer must pass. Set `serializer` to the class, and `values` to some that it must store."""

    serializer: ClassVar[Callable[[Options], Serializer]]
    values: ClassVar[Sequence[Any]]
    options: ClassVar[Options] = {}
    # True for a format that claims no type, and is used only when a step or a sink names it.
    forced: ClassVar[bool] = False
    # Those of its provider.
    traits: ClassVar[Sequence[FormatTrait]] = ()

    def claims(self, value: Any) -> bool:
        """Whether barca would offer `value` to the serializer. By default, if `values` has one of its type."""
        return isinstance(value, tuple(map(type, self.values)))

    def test_values_come_back_equal_and_of_the_same_types(self, tmp_path: Path) -> None:
        assert self.values, "Set `values` to some that the serializer stores."
        for value in self.values:
            loaded = self._load(self._dump(value, tmp_path, self.forced), value)
            assert self._content(loaded) == self._content(value), value

    def test_an_awkward_value_is_refused_or_comes_back_exactly(self, tmp_path: Path) -> None:
        for value in filter(self.claims, TRAPS):
            with suppress(Unfit):
                loaded = self._load(self._dump(value, tmp_path, False), value)
                assert self._content(loaded) == self._content(value), value

    def test_a_forced_value_is_refused_with_unfit_or_can_be_loaded(self, tmp_path: Path) -> None:
        for value in TRAPS:
            with suppress(Unfit):
                self._load(self._dump(value, tmp_path, True), value)

    def test_writing_leaves_the_value_as_it_was(self, tmp_path: Path) -> None:
        for value in self.values:
            before = self._content(value)
            self._dump(value, tmp_path, self.forced)
            assert self._content(value) == before

    def test_the_same_value_gives_the_same_bytes(self, tmp_path: Path) -> None:
        for value in self.values:
            assert self._dump(value, tmp_path, self.forced).read() == self._dump(value, tmp_path, self.forced).read()

    def test_consumers_share_no_list_dict_or_set(self, tmp_path: Path) -> None:
        serializer = self._build()
        for value in self.values:
            stored = self._dump(value, tmp_path, self.forced)
            first = serializer.load(stored, "")
            assert not isinstance(first, list | dict | set) or serializer.load(stored, "") is not first

    def test_a_format_for_data_only_gives_back_no_class_of_ours(self, tmp_path: Path) -> None:
        for value in (_Custom(), [_Custom()], {"a": _Custom}) if FormatTrait.DATA_ONLY in self.traits else ():
            with suppress(Unfit):
                loaded = self._load(self._dump(value, tmp_path, True), value)
                assert self._content(loaded) != self._content(value), value

    def test_json_text_reads_the_same_with_any_parser(self, tmp_path: Path) -> None:
        for value in self.values if FormatTrait.JSON_TEXT in self.traits else ():
            assert self._build().extension == "json"
            assert self._content(json.loads(self._dump(value, tmp_path, self.forced).read())) == self._content(value)

    def test_a_format_for_tables_gives_back_only_tables(self, tmp_path: Path) -> None:
        for value in (*self.values, *TRAPS) if FormatTrait.TABLES in self.traits else ():
            with suppress(Unfit):
                assert self._libraries.type_of(self._build().load(self._dump(value, tmp_path, True), "")), value

    def test_the_first_rows_are_those_of_the_value(self, tmp_path: Path) -> None:
        for value in self.values:
            rows = self._build().first_rows(self._dump(value, tmp_path, self.forced), 1)
            if rows is not None or FormatTrait.READS_START in self.traits:
                assert plain(rows, self._libraries)[:1] == plain(value, self._libraries)[:1]

    def test_an_export_holds_the_same_value(self, tmp_path: Path) -> None:
        for value in self.values:
            path = str(tmp_path / f"export.{self._build().extension}")
            self._build().export(self._dump(value, tmp_path, self.forced), path)
            loaded = self._load(CheckedArtifact(path, None), value)
            assert self._content(loaded) == self._content(value), value

    def test_the_extension_is_a_plain_word(self) -> None:
        assert self._build().extension.replace(".", "").isalnum()
        assert not self._build().extension.startswith(".")

    def test_an_unknown_setting_is_a_usage_error(self) -> None:
        with pytest.raises(UsageError, match="no_such_setting"):
            type(self).serializer({**self.options, "no_such_setting": 1})

    @cached_property
    def _libraries(self) -> DataLibraries:
        return DataLibraries(Host((), {}).registry)

    def _build(self) -> BaseSerializer:
        return completed(type(self).serializer(self.options), self._libraries)

    def _dump(self, value: Any, folder: Path, forced: bool) -> CheckedArtifact:
        spool = Spool(str(folder))
        self._build().dump(value, cast(BinaryIO, spool), forced=forced)
        # Some libraries take a path for a pattern.
        path = folder / f"é [1] {spool.finish()}.{self._build().extension}"
        path.write_bytes(Path(spool.path).read_bytes() if spool.path else spool.data)
        return CheckedArtifact(str(path), None)

    def _load(self, stored: CheckedArtifact, like: Any) -> Any:
        reader = table_type.name if (table_type := self._libraries.type_of(like)) else ""
        value = self._build().load(stored, reader)
        return self._libraries.convert(value, reader) if reader and self._libraries.type_of(value) else value

    def _content(self, value: Any) -> str:
        return fingerprint(value, self._libraries, ordered=True)
