"""What differs between two definitions, found by walking only the parts whose digests differ."""

from collections.abc import Callable

from barca_core.model.nodes import Part
from barca_core.model.tuples import NamedTuple


class Change(NamedTuple):
    """One part of a definition that was edited, added or removed."""

    old: Part | None
    new: Part | None

    def __str__(self) -> str:
        if self.old and self.new:
            package = self.new.kind == "package"
            return f"{self.new.name} {self.old.own} → {self.new.own}" if package else f"{self.new.name} changed"
        return f"{self.new.name} is now used" if self.new else f"{self.old and self.old.name} is no longer used"


def changes(
    old: str, new: str, old_part: Callable[[str], Part | None], new_part: Callable[[str], Part | None]
) -> list[Change]:
    """Edited parts if there are any, else those that were added or removed."""
    if old == new:
        return []
    before: dict[str, Part] = {}
    after: dict[str, Part] = {}
    olds, news = {old}, {new}
    while olds or news:
        common = olds & news
        olds, news = _descend(olds - common, old_part, before), _descend(news - common, new_part, after)
    gone, came = _without(before, after), _without(after, before)
    by_name = {part.name: part for part in gone}
    # A part whose file has moved is still told by its own name.
    by_own_name = {part.name.rpartition(":")[2]: part for part in gone}
    pairs = [Change(by_name.get(part.name) or by_own_name.get(part.name.rpartition(":")[2]), part) for part in came]
    edited = [pair for pair in pairs if pair.old]
    return edited or pairs + [Change(part, None) for part in gone]


def _descend(digests: set[str], part_of: Callable[[str], Part | None], seen: dict[str, Part]) -> set[str]:
    children: set[str] = set()
    for digest in sorted(digests):
        if digest not in seen and (part := part_of(digest)):
            seen[digest] = part
            children.update(part.children)
    return children


def _without(parts: dict[str, Part], others: dict[str, Part]) -> list[Part]:
    def meaning(part: Part) -> tuple[str, str]:
        return part.own, part.name if part.kind == "package" else ""

    known = set(map(meaning, others.values()))
    return [part for part in parts.values() if part.kind != "cycle" and meaning(part) not in known]
