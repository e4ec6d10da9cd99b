"""The records of what a node has served, from which its versions are listed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from barca_core.model.digests import digest, digest_of
from barca_core.model.packing import pack
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

# Servings that differ in a few keys share most of their sheets.
_SHEET = 128


class Provenance(NamedTuple):
    """What a node's results were computed from, and the run that first served them."""

    definition: str
    # Digests by name, and data versions by the name of the edge.
    variables: dict[str, str]
    inputs: dict[str, str]
    run_id: str = ""
    started: float = 0.0
    # The commit that was checked out, and by path the digests of the node's source files as they ran.
    commit: str = ""
    sources: Mapping[str, str] = {}


class ResultName(NamedTuple):
    """Enough of a result to find it, and to tell it from any other."""

    cache_key: str
    data_version: str
    trace: str

    @staticmethod
    def of(result: Result) -> "ResultName":
        return ResultName(result.cache_key, result.data_version, result.trace)


class Serving(NamedTuple):
    """One set of results that a node has served, for all the keys that a run asked of it."""

    mark: str
    # When a run last turned to it from another.
    last: float
    # "" if some key had no result.
    data_version: str
    origin: Provenance
    sheets: Sequence[str]


def mark_of(signature: str, data_version: str, traces: Iterable[str]) -> str:
    """Tells a node's servings apart, with no look at any key."""
    return digest_of(signature, data_version, *sorted(traces))


def sheets_of(columns: Sequence[Sequence[str]]) -> Iterator[tuple[str, bytes]]:
    """Each with its digest. The columns are the labels, and then the fields of `ResultName`."""
    for start in range(0, len(columns[0]), _SHEET):
        packed = pack([column[start : start + _SHEET] for column in columns])
        yield digest(packed), packed


def own_cache_keys(results: Iterable[bytes]) -> list[str]:
    """A held result stands under a cache key that it was not computed for."""
    return [Result.of(packed).cache_key if packed else "" for packed in results]
