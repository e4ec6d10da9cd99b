from itertools import permutations

from barca_core.cache.ledger import FileHistory, WriteSpan


def history_of(writes):
    """Each write has its times, and the times of change in the signatures that it found and left."""
    history = FileHistory()
    for began, ended, before, after in writes:
        history.add(WriteSpan(began, ended, f"1:0:{before}:1", f"1:0:{after}:1", "run"), "")
    return history


def test_writes_that_overlap_join_up_in_whatever_order_they_are_reported():
    for writes in permutations([(10, 20, 1, 15), (30, 90, 15, 40), (45, 60, 40, 50), (95, 99, 50, 96)]):
        assert history_of(writes).last == (10, 99, "1:0:1:1", "1:0:96:1", "run")


def test_a_state_that_no_write_left_starts_the_history_anew():
    for writes in permutations([(10, 20, 1, 15), (30, 40, 25, 35), (50, 60, 35, 55)]):
        assert history_of(writes).since == 25
