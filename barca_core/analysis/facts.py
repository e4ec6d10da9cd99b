"""What one file says, whatever the other files say. The index stores these as plain tuples."""

from collections.abc import Callable
from functools import partial
from typing import Any

from barca_core.model.tuples import NamedTuple


class Use:
    """How code uses a name. These are plain ints, because an IntFlag would dominate the time of a scan."""

    READ = 1
    CALL = 2
    # Passed on, stored or returned, so that other code may change it.
    ESCAPE = 4
    WRITE = 8
    # Some part of it gets a method call that may be a write.
    POKE = 16
    # Called for its effect, not for its result.
    DISCARD = 32
    BASE = 64
    IMPORT = 128
    # Named in a string, so it counts only if the module has such a value.
    WEAK = 256
    # A dynamic look-up whose argument was understood, and is recorded as a reference of its own.
    KNOWN = 512

    # Evaluated while the module is imported.
    NOW = 1024
    # In a lambda or a generator expression that may be.
    SOON = 2048
    # In the wrapper that a decorator returns, which decorating does not run.
    WRAPPED = 4096
    HINT = 8192
    # With WRITE: the name itself gets another value.
    REBIND = 16384
    # Called as a decorator. Only what is asked about a library's name has this.
    DECORATE = 32768


class UnitFlag:
    """What kind of statement a unit is, as flags."""

    FUNCTION = 1
    CLASS = 2
    DEFINITION = FUNCTION | CLASS
    # Its value can't be changed in place.
    CONSTANT = 4
    # An empty container, which is there to be filled.
    EMPTY = 8
    # Any use may change it: an iterator, a function with a mutable default, a class that keeps count.
    FRAGILE = 16
    # It calls something while the module is imported.
    CALLS = 32
    # It runs code when it is subclassed.
    HOOK = 64
    # It keeps values between calls by itself.
    REMEMBERS = 128
    # Its instances or closures keep values between calls.
    STATEFUL = 256
    # It defines a class, which a pickle would name by its module.
    PICKLED = 512
    # It asks in which module or file something is defined.
    ASKS_PLACE = 1024
    # It asks a class for its subclasses.
    ASKS_FAMILY = 2048
    # It uses a name while the module is imported, other than in an annotation.
    EARLY = 4096
    # It may change something while the module is imported.
    ACTS = 8192
    DECORATOR = 16384
    # It asks for source text, or for the globals of code that can't be told.
    ASKS_TEXT = 32768


# The number of leading dots, the module, and the name taken from it: "" for the module itself, or one of these two.
Import = tuple[int, str, str]
STAR = "*"
# Any module whose name starts like this.
COMPUTED = "?"
THIS_MODULE: Import = (0, "", "")
ANY_MODULE: Import = (0, "", COMPUTED)

# A global name or an import, the attributes taken from it, and the Use. An attribute ending in "*" is a prefix.
Reference = tuple[str | Import, tuple[str, ...], int]
# Stand-ins for a name, where code changes, sets an attribute of, or calls something that it was given.
CHANGED, SET, CALLED = "<changed>", "<set>", "<called>"
# And where it writes a file.
SAVED = "<saved>"


class Binding(NamedTuple):
    """A top-level statement that gives a name a value."""

    position: int
    # The number of its unit, or -1 for a plain import.
    unit: int
    always: bool
    # What is known of the value: the import, or the dotted name that it is another name for.
    imported: Import | None = None
    alias: tuple[str, ...] = ()


class Unit(NamedTuple):
    """A top-level statement, or one decorator of a top-level function."""

    name: str
    position: int
    line: int
    end_line: int
    # The digest of its meaning, with each global name replaced by its place in `references`.
    own: str
    references: tuple[Reference, ...]
    traits: int
    binds: tuple[str, ...] = ()
    # The digest of a function's docstring, which `own` leaves out.
    doc: str = ""
    # The units of a function's decorators, except those that the file itself shows to be barca's.
    decorators: tuple[int, ...] = ()
    # The units of its key expressions. They are no part of its meaning, but its keys may be of their classes.
    keys: tuple[int, ...] = ()
    # The names that its class bodies bind. A reference to one of them may mean the attribute, and not the global.
    attributes: tuple[str, ...] = ()


class ArgumentForm:
    """How an argument is written, and so what its `content` is."""

    # The value.
    LITERAL = "literal"
    # A dotted name.
    NAME = "name"
    # The dotted name, the arguments, and pairs of a keyword and an argument.
    CALL = "call"
    # Pairs of arguments.
    DICT = "dict"
    # Arguments.
    LIST = "list"
    # The text.
    OTHER = "other"


# An `Argument` as the index stores it.
PlainArgument = tuple[Any, ...]


class Argument(NamedTuple):
    """A decorator, or something written inside one."""

    form: str
    content: Any
    line: int
    # If it needs only literals and pure builtins: source that leaves it in `__keys__`, and the globals that this uses.
    pure: tuple[str, tuple[str, ...]] | None

    def __str__(self) -> str:
        if self.dotted:
            return ".".join(self.dotted) + "(...)" * (self.form == ArgumentForm.CALL)
        if self.form == ArgumentForm.LITERAL and type(self.content) is not int:
            return repr(self.content)[:60]
        return " ".join(self.content.split())[:60] if self.form == ArgumentForm.OTHER else f"this {self.form}"

    @property
    def dotted(self) -> tuple[str, ...]:
        """The name that it is or calls, if any."""
        form, content, _, _ = self
        name: tuple[str, ...] = (
            content if form == ArgumentForm.NAME else content[0] if form == ArgumentForm.CALL else ()
        )
        return name

    @property
    def items(self) -> list["Argument"]:
        return list(map(as_argument, self.content))


as_argument: Callable[[PlainArgument], Argument] = partial(tuple.__new__, Argument)
# An annotation as dotted names, from the outside in.
Hint = tuple[tuple[str, ...], ...]
# A parameter's name and annotation, and whether it has a default, is used, and is positional-only.
PlainParameter = tuple[str, Hint, bool, bool, bool]


class DecoratedFunction(NamedTuple):
    """A function with a decorator, which may be one of barca's."""

    name: str
    line: int
    end_line: int
    # -1 unless it is at the top level.
    unit: int
    decorators: tuple[PlainArgument, ...]
    parameters: tuple[PlainParameter, ...] = ()
    # It has `**keywords`.
    takes_any: bool = False


class FileFacts(NamedTuple):
    """All that the analysis needs of one Python file."""

    units: tuple[Unit, ...] = ()
    # In order. Imports with a star are listed under STAR.
    bindings: dict[str, tuple[Binding, ...]] = {}
    # Each with the position of its statement, or -1 if importing the module does not run it.
    imports: tuple[tuple[int, Import], ...] = ()
    # `__all__`, if it is one literal.
    exports: dict[str, None] | None = None
    # The values of the names that are bound once, to a literal.
    constants: dict[str, Any] = {}
    # The names that stand for an annotation, in the form that parameters have it.
    hints: dict[str, Hint] = {}
    decorated: tuple[DecoratedFunction, ...] = ()
    # Top-level calls that may be `group(...)`, each with its variable.
    groups: tuple[tuple[str, PlainArgument], ...] = ()
    # The names that are bound once to a call, if the file may hold a time dimension or a date.
    calls: dict[str, PlainArgument] = {}
    # The folders that it puts on sys.path, from the root. None stands for one that can't be worked out.
    search: tuple[str | None, ...] = ()
    # Whether it may ask a logger for its name, which is otherwise taken to reach no result.
    names_loggers: bool = False
    # The line and the message, if it does not compile.
    error: tuple[int, str] | None = None
    # Whether it starts a run as it is executed, with statements that are left out.
    is_script: bool = False

    def plain(self) -> tuple[Any, ...]:
        """As nested tuples, which `marshal` can write."""
        bindings = {name: tuple(map(tuple, each)) for name, each in self.bindings.items()}
        units, decorated = tuple(map(tuple, self.units)), tuple(map(tuple, self.decorated))
        return tuple(self._replace(units=units, bindings=bindings, decorated=decorated))  # type: ignore[arg-type]

    @staticmethod
    def of(plain: tuple[Any, ...]) -> "FileFacts":
        facts, new = FileFacts(*plain), tuple.__new__
        return facts._replace(
            units=tuple([new(Unit, unit) for unit in facts.units]),
            bindings={name: tuple([new(Binding, one) for one in each]) for name, each in facts.bindings.items()},
            decorated=tuple([new(DecoratedFunction, each) for each in facts.decorated]),
        )
