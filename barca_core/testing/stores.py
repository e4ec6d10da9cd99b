"""What every store must do.

class TestMine(StoreSuite):
    store = MyStore
    uri = "mine://{folder}"
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import pytest

from barca_core.host.interfaces import Options, Store


class StoreSuite:
    """The tests that every store must pass.

    Set `store` to the class, and `uri` to a template in which {folder} is the path of a new, empty folder.
    """

    store: ClassVar[Callable[[str, Options], Store]]
    uri: ClassVar[str]
    options: ClassVar[Options] = {}

    @pytest.fixture
    def blobs(self, tmp_path_factory: pytest.TempPathFactory) -> Store:
        return type(self).store(self.uri.format(folder=tmp_path_factory.mktemp("store")), self.options)

    @pytest.mark.parametrize("data", [b"", b"\0\xff\r\n", bytes(range(256)) * 5000], ids=["empty", "binary", "large"])
    def test_a_blob_comes_back_as_it_was_written(self, blobs: Store, data: bytes) -> None:
        blobs.write("deep/new/folder/blob", data)
        assert blobs.read("deep/new/folder/blob") == data

    def test_a_name_is_never_a_pattern(self, blobs: Store) -> None:
        names = ["f/a1", "f/a[1]", "f/a*", "f/é x%_"]
        for name in names:
            blobs.write(name, name.encode())
        blobs.delete("f/a*")
        assert {name: blobs.read(name).decode() for name in blobs.names("f")} == {n: n for n in names if n != "f/a*"}

    def test_a_missing_blob_is_file_not_found(self, blobs: Store, tmp_path: Path) -> None:
        with pytest.raises(FileNotFoundError):
            blobs.read("no/such")
        with pytest.raises(FileNotFoundError):
            blobs.download("no/such", str(tmp_path / "copy"))
        blobs.delete("no/such")

    def test_files_go_up_and_come_down(self, blobs: Store, tmp_path: Path) -> None:
        (source := tmp_path / "source [1]").write_bytes(b"content")
        blobs.upload("a/copied", str(source))
        assert source.read_bytes() == b"content"
        blobs.upload("a/moved", str(source), move=True)
        blobs.download("a/moved", str(tmp_path / "copy"))
        assert (tmp_path / "copy").read_bytes() == blobs.read("a/copied") == b"content"

    def test_names_are_those_below_the_folder_right_now(self, blobs: Store) -> None:
        assert not list(blobs.names("a"))
        for name in ("a/1", "a/b/2", "ab/3"):
            blobs.write(name, b".")
        assert sorted(blobs.names("a")) == ["a/1", "a/b/2"]
        blobs.delete("a/1")
        assert list(blobs.names("a")) == ["a/b/2"]

    def test_a_reader_never_sees_half_a_blob(self, blobs: Store) -> None:
        versions = [bytes([number]) * 200_000 for number in range(8)]
        blobs.write("a/shared", versions[0])

        def write_then_read(version: bytes) -> bytes:
            blobs.write("a/shared", version)
            return blobs.read("a/shared")

        with ThreadPoolExecutor(4) as threads:
            assert all(seen in versions for seen in threads.map(write_then_read, versions))
        assert list(blobs.names("a")) == ["a/shared"]
