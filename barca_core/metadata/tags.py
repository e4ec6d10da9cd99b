"""The table `tags`."""

from collections.abc import Mapping

from barca_core.metadata.database import Database
from barca_core.model.packing import pack, unpack
from barca_core.model.servings import Provenance
from barca_core.model.tuples import NamedTuple


class Tag(NamedTuple):
    """A name for some results of a node. Their artifacts have paths of their own, which no run writes."""

    node: str
    name: str
    at: float
    origin: Provenance
    # By label. A deleted tag has none, and is kept so that an older one on a remote does not come back.
    results: dict[str, bytes]


class TagIndex:
    """The tags that were made here, and those last seen on a remote."""

    def __init__(self, database: Database, former_ids: Mapping[str, str] = {}) -> None:
        self._database = database
        self._former_ids = former_ids
        self._newer: dict[tuple[str, str], Tag] = {}

    def all(self) -> list[Tag]:
        rows = [(*row, *unpack(packed)) for *row, packed in self._database.read("SELECT * FROM tags")]
        tags = {
            (node, name): Tag(node, name, at, Provenance(*origin), results) for node, name, at, origin, results in rows
        }
        return list((tags | self._newer).values())

    def of(self, node: str) -> dict[str, Tag]:
        """By name, with the deleted ones."""
        own = [tag for tag in self.all() if tag.node in (node, self._former_ids.get(node))]
        return {tag.name: tag._replace(node=node) for tag in sorted(own, key=lambda tag: tag.at)}

    def put(self, tag: Tag, *, store: bool = True) -> None:
        """Without `store`, it holds for this command only."""
        self._newer[tag.node, tag.name] = tag
        if store:
            self._database.write("INSERT OR REPLACE INTO tags VALUES (?, ?, ?, ?)", *tag[:3], pack(tag[3:]))
