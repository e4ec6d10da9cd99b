import copy
import pickle
import typing

import pytest

from barca_core.model import tuples


class Ours(tuples.NamedTuple):
    """A point."""

    x: int
    index: int = 2

    @property
    def total(self):
        return self.x + self.index


class Standard(typing.NamedTuple):
    """A point."""

    x: int
    index: int = 2

    @property
    def total(self):
        return self.x + self.index


def matched(kind):
    match kind(3, 4):
        case kind(x, index):
            return x, index


def outcome(use, kind):
    try:
        return repr(use(kind)).replace(kind.__name__, "Kind")
    except (TypeError, ValueError, AttributeError):
        return "refused"


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: (kind(1), kind(index=5, x=4), kind(1).total, kind(1).index, kind(1) == (1, 2), hash(kind(1))),
        lambda kind: (kind._fields, kind._field_defaults, kind.__doc__, typing.get_type_hints(kind)),
        lambda kind: (kind(1)._replace(index=7), kind(1)._asdict(), kind._make(iter([8, 9]))),
        lambda kind: (pickle.loads(pickle.dumps(kind(1))), copy.deepcopy(kind([1]))),
        matched,
        lambda kind: kind(),
        lambda kind: kind(1, 2, 3),
        lambda kind: kind(1, y=2),
        lambda kind: kind._make([1]),
        lambda kind: kind(1)._replace(y=2),
        lambda kind: setattr(kind(1), "x", 2),
        lambda kind: setattr(kind(1), "y", 2),
    ],
)
def test_it_does_what_the_standard_one_does(use):
    assert outcome(use, Ours) == outcome(use, Standard)


def test_a_field_with_no_default_may_not_follow_one_with_a_default():
    with pytest.raises(TypeError, match="no default"):

        class Wrong(tuples.NamedTuple):
            a: int = 1
            b: int
