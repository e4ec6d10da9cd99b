"""Python's scopes, and which of the names that a statement uses turn out to be global."""

from barca_core.analysis.facts import CALLED, CHANGED, SET, Import, Reference, UnitFlag, Use
from barca_core.analysis.known_names import MUTATORS, READING_METHODS

_ACTS = Use.WRITE | Use.POKE | Use.CALL


class Scope:
    """A module, class, function or comprehension, with the names that it binds and uses."""

    __slots__ = (
        "bound",
        "declared_global",
        "imports",
        "kind",
        "name",
        "parameters",
        "parent",
        "shared",
        "used",
        "when",
    )

    def __init__(self, kind: str, parent: "Scope | None", when: int, name: str = "") -> None:
        # "module", "class", "function", or "inline" for a comprehension or an annotation.
        self.kind = kind
        self.parent = parent
        self.when = when
        self.name = name
        self.parameters: tuple[str, ...] = ()
        self.bound: set[str] = set()
        # The bound names that may hold something which other code holds too.
        self.shared: set[str] = set()
        self.declared_global: tuple[str, ...] = ()
        self.imports: dict[str, list[Import]] = {}
        # Per bound name, all its uses together.
        self.used: dict[str, int] = {}

    def bind(self, name: str) -> None:
        self.bound.add(name)
        self.shared.add(name)

    def statement_scope(self) -> "Scope":
        scope = self
        while scope.kind == "inline" and scope.parent:
            scope = scope.parent
        return scope

    def mangled(self, name: str) -> str:
        """What a private name stands for inside a class."""
        scope = self
        while scope.kind != "class" and scope.parent:
            scope = scope.parent
        return f"_{scope.name.lstrip('_')}{name}" if scope.kind == "class" else name

    def owner(self, name: str) -> "Scope | None":
        """The function or comprehension that a name belongs to, if any."""
        scope = self
        while scope.parent:
            if name in scope.declared_global:
                return None
            if name in scope.bound and scope.kind != "class":
                return scope
            scope = scope.parent
        return None


# A name or an import, its attributes, the Use, where it stands, and its index in the encoding (0 if it has none).
Mention = tuple[str | Import, tuple[str, ...], int, Scope, int]


def settle(mentions: list[Mention], encoding: list[str]) -> tuple[tuple[Reference, ...], int]:
    """The references that leave a statement, and the traits that its local names show.

    Each global name in the encoding is replaced by its reference's number, so that how it was imported doesn't count.
    """
    references: dict[Reference, int] = {}
    traits = 0
    for root, attributes, use, scope, index in mentions:
        when = scope.when
        if type(root) is str:
            if owner := scope.owner(root):
                owner.used[root] = owner.used.get(root, 0) | use | (Use.READ if attributes else 0)
                if root in owner.imports:
                    for imported in owner.imports[root]:
                        references.setdefault((imported, attributes, use | when), len(references))
                elif use & _ACTS or (attributes and attributes[-1] in MUTATORS):
                    stand_in, shown = _local_effect(root, attributes, use, scope, owner)
                    traits |= shown
                    if stand_in:
                        references.setdefault((stand_in, (), when), len(references))
                continue
            if (home := scope.statement_scope()).kind == "class":
                for imported in home.imports.get(root, ()):
                    references.setdefault((imported, attributes, use | when), len(references))
                if root in home.bound:
                    index = 0
            if root[:2] == "__" != root[-2:]:
                references.setdefault((scope.mangled(root), attributes, use | when), len(references))
        number = references.setdefault((root, attributes, use | when), len(references))
        if index:
            encoding[index] = f"#{number}"
    return tuple(references), traits


def _local_effect(name: str, attributes: tuple[str, ...], use: int, scope: Scope, owner: Scope) -> tuple[str, int]:
    if use & Use.CALL:
        if not attributes:
            return (CALLED if name in owner.shared else ""), 0
        if attributes[-1] in READING_METHODS:
            return "", 0
    is_method = owner.parent is not None and owner.parent.kind == "class" and owner.parameters[:1] == (name,)
    if is_method:
        if use & Use.CALL and len(attributes) == 1 and attributes[0] not in MUTATORS:
            return "", 0
        if name != "self" or "__class__" in attributes:
            return CHANGED, UnitFlag.FRAGILE | UnitFlag.REMEMBERS
        if owner.name in ("__init__", "__post_init__"):
            return ("" if use & Use.WRITE and len(attributes) == 1 else CHANGED), 0
        return CHANGED, UnitFlag.STATEFUL
    if scope.statement_scope() is not owner.statement_scope():
        return CHANGED, UnitFlag.STATEFUL
    if name not in owner.shared:
        # A bound method that is handed out lets others change the value.
        return (CHANGED, UnitFlag.STATEFUL) if use == Use.ESCAPE else ("", 0)
    return (SET if use & Use.WRITE and attributes else CHANGED), 0
