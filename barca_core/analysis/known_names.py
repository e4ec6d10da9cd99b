"""Names of Python's own that tell how code uses a value. Whatever is not listed here is assumed to do the most.

How a statement uses each name is part of its digest, so a change to these sets makes stored results stale.
"""

from barca_core.analysis.facts import UnitFlag


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DECORATORS = _words("asset check sensor task sink unsafe")
TIME_UNITS = _words("hourly daily weekly monthly")
MARKERS = (
    DECORATORS
    | _words("""
    tagged
    Always Manual Schedule asset_ref batches batches_by collect group partitions partitions_from
    Failed Group ParallelError BranchResultError duckdb_connection parallel parallel_map secret
    checkpoint_dir context output_dir param pick previous window
""")
    | TIME_UNITS
)

# Methods that change a container.
MUTATORS = _words("""
    add append appendleft clear difference_update discard extend extendleft insert intersection_update move_to_end
    pop popitem popleft put register remove reverse rotate setdefault sort subtract symmetric_difference_update update
    __setitem__ __delitem__ __setattr__ __delattr__ __iadd__ __ior__
""")

# Methods of the built-in types that change nothing.
PURE_METHODS = frozenset(name for name in dir(str) if name[0] != "_") | _words("""
    copy decode difference fromkeys get intersection isdisjoint issubset issuperset items keys symmetric_difference
    union values
""")
READING_METHODS = PURE_METHODS.union(
    _words("critical debug error exception info log warning setLevel addHandler setFormatter"),
    _words("absolute as_posix exists glob is_dir is_file iterdir joinpath mkdir open read_bytes read_text relative_to"),
    _words("resolve rglob with_name with_suffix findall finditer fullmatch match search sub date isoformat strftime"),
    _words("astype head max mean min sum to_dict to_list tolist unique model_dump _asdict _replace"),
)

# Builtins whose result shares nothing with their arguments.
READING_BUILTINS = _words(
    "abs all any bool callable float format hash int isinstance issubclass len print range repr round str"
)

# Calls whose result is used up or filled in by reading it.
FRAGILE_MAKERS = _words("chain count cycle defaultdict enumerate filter islice iter map open reader reversed zip")
CONTAINER_MAKERS = _words("Counter OrderedDict WeakValueDictionary bytearray defaultdict deque dict list set")
CONSTANT_MAKERS = _words(
    "Decimal Path PurePath TypeVar bool date datetime float frozenset getLogger getenv int len range str timedelta"
)
CLASS_MAKERS = _words("Enum Flag IntEnum NamedTuple StrEnum create_model make_dataclass namedtuple new_class type")

# Generic types, whose arguments may be names in quotes.
GENERICS = _words("""
    Annotated Callable Dict Iterable Iterator List Mapping Optional Sequence Set Tuple Type Union
    dict frozenset list set tuple type
""")
# Library functions that look up the names in a string among their caller's.
READS_NAMES = _words("ForwardRef TypeAdapter eval")
# Methods by which a library's object takes in a file.
LOADING_METHODS = _words("load load_model load_state_dict load_weights read read_dict read_file read_string")

# Decorators that keep nothing between calls.
PLAIN_DECORATORS = _words("""
    abstractmethod asynccontextmanager classmethod contextmanager dataclass deleter final overload override property
    register setter singledispatch staticmethod total_ordering unique wraps
""")

# What code asks by using an attribute or a function with one of these names.
QUESTIONS = {
    **dict.fromkeys(_words("__module__ __file__ co_filename getfile getmodule getsourcefile"), UnitFlag.ASKS_PLACE),
    # SQLAlchemy's base classes list their subclasses in the last two.
    **dict.fromkeys(_words("__subclasses__ metadata registry"), UnitFlag.ASKS_FAMILY),
    **dict.fromkeys(
        _words("__globals__ f_globals co_firstlineno getcomments getsource getsourcelines"), UnitFlag.ASKS_TEXT
    ),
}

# These see every name of the module that calls them.
SEES_GLOBALS = _words("builtins.eval builtins.exec builtins.globals")
# These can reach any module.
SEES_MODULES = (
    "builtins.__import__",
    "importlib.__import__",
    "importlib.import_module",
    "importlib.util.module_from_spec",
    "pkgutil.resolve_name",
    "pydoc.locate",
    "runpy.run_module",
    "sys.modules",
)

SAVING_METHODS = _words("commit executescript to_csv to_parquet write_bytes write_csv write_parquet write_text")
