"""Makes a node of each `.sql` file whose opening comments declare one."""

import posixpath
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from barca_core.plugin import Options, read_options
from barca_core.plugin.parsers import (
    Code,
    Invalid,
    NodeRef,
    NodeSpec,
    Parameter,
    Parsed,
    Signature,
    Sources,
    read_decorators,
)
from barca_sqlfiles.header import Header, read_header
from barca_sqlfiles.query import DOT, Outline, Query, folded

if TYPE_CHECKING:
    from barca_sqlfiles.outline import QueryReader


class SqlParser:
    """The parser of `.sql` files. It imports DuckDB only for a query that has changed."""

    def __init__(self, options: Options) -> None:
        read_options("sqlfiles", options)

    def parse(self, paths: Sequence[str], sources: Sources) -> Parsed:
        with ExitStack() as resources:
            files = _SqlFiles(sources, resources)
            nodes, problems = [], []
            for path in paths:
                try:
                    nodes += [files.node(path, header)] if (header := files.header(path)) else []
                except Invalid as invalid:
                    problems.append(invalid.problem(path))
        return Parsed(nodes, problems, notes=files.notes)


class _SqlFiles:
    """One reading of a project's SQL files."""

    def __init__(self, sources: Sources, resources: ExitStack) -> None:
        # By the digest of a file: None if it declares no node, or else DuckDB's version and the `Outline` that it gave.
        self.notes: dict[str, Any] = {}
        self._earlier: dict[str, Any] = sources.notes or {}
        self._sources = sources
        self._resources = resources
        self._reader: QueryReader | None = None
        self._not_utf8: set[str] = set()

    def header(self, path: str) -> Header | None:
        """Another tool's file, such as a dump, may be of any size or unreadable, and is never shown as source."""
        disk = self._sources.disk
        if (digest := disk.digest(path)) and self._earlier.get(digest, True):
            try:
                data = disk.read(path)
            except OSError:
                return None
            if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and read_header(data.decode("utf-16", "replace")):
                raise Invalid(1, "the file is in UTF-16.", "Save it as UTF-8.")
            if b"@" in data and read_header(data.decode("utf-8-sig", "replace")):
                if data.decode(errors="replace").encode() != data:
                    self._not_utf8.add(path)
                return read_header(self._sources.text(path))
        self.notes[disk.digest(path)] = None
        return None

    def node(self, path: str, header: Header) -> NodeSpec:
        text = self._sources.shown[path].decode()
        spec = read_decorators(header.decorators, self._sources, path, _stem(path), header.line)
        spec = spec._replace(end_line=text.rstrip().count("\n") + 1)
        try:
            return spec if spec.problem else _with_query(spec, text, header, self._outline(path, text, header))
        except Invalid as invalid:
            return spec._replace(problem=invalid.problem(path))

    def _outline(self, path: str, text: str, header: Header) -> Outline:
        installed, digest = self._sources.packages.distribution("duckdb"), self._sources.disk.digest(path)
        version, noted = installed.version if installed else "", self._earlier.get(digest)
        if noted and noted[0] == version:
            outline = Outline(*noted[1])
        else:
            outline = self._query_reader(header).outline(text, header.query_line)
            if outline.has_odd_bytes and path in self._not_utf8:
                line = text.count("\n", 0, text.rindex("\ufffd")) + 1
                raise Invalid(line, "the query is not UTF-8.", "Save the file as UTF-8.")
        self.notes[digest] = version, tuple(outline)
        return outline

    def _query_reader(self, header: Header) -> "QueryReader":
        if self._reader is None:
            try:
                from barca_sqlfiles.outline import QueryReader
            except ImportError:
                raise Invalid(header.line, "a SQL asset needs the library duckdb.", "Run: pip install duckdb") from None
            self._reader = self._resources.enter_context(closing(QueryReader()))
        return self._reader


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".sql")


def _with_query(spec: NodeSpec, text: str, header: Header, outline: Outline) -> NodeSpec:
    if spec.options.get("batch") is not None:
        raise Invalid(spec.line, "a query runs for one key at a time, so it takes no batch=.", "Remove batch=.")
    inputs = dict(spec.inputs)
    views = {name: folded(name) for name in (*inputs, *spec.previous) if not name.startswith("_")}
    if len(declared := set(views.values())) < len(views):
        raise Invalid(spec.line, "two names in inputs= differ only in case, which SQL ignores.", "Rename one of them.")
    for table, line in sorted(outline.tables.items()):
        if table not in declared:
            # An input whose name starts with "_" is not loaded.
            name = f"table {table}" if table.startswith("_") or table in spec.partitions else table
            is_checked = spec.checked and table == folded(spec.checked.name or _stem(spec.checked.file))
            inputs[name] = spec.checked if spec.checked and is_checked else NodeRef(table, line, inferred=True)
            views[name] = table
    query = Query(outline.rewritten or text, header.query_line, views, outline.parameters, outline.only_reads)
    code = Code(outline.digest, "barca_sqlfiles.runner:QueryRunner", query.packed(), packages=("duckdb",))
    code = code._replace(params=[name.replace(DOT, ".") for name in outline.parameters])
    parameters = [Parameter(name, "duckdb", has_default=True, is_table=True, takes_dict=True) for name in views]
    return spec._replace(inputs=inputs, code=code, signature=Signature(parameters))
