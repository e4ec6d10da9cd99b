"""Which of a run's own edits each of its earlier steps forgives."""

from collections.abc import Callable
from functools import cache

from barca_core.cache.dependencies import DependencyChecker
from barca_core.model.results import Access, Edit
from barca_core.tracking.states import (
    CONTENTS,
    DATABASES,
    PATTERNS,
    UNSTABLE,
    has_log,
    locate,
    look,
)

# A larger file that is changed in place is known by its signature alone.
_LARGEST_HASHED = 256 << 20

# A node, and whether it was one of its sinks.
Editor = tuple[str, bool]


class History:
    """The edits that this run has made to one path."""

    def __init__(self, before: str) -> None:
        self.before = self.last = before
        # The digest, or "", for each signature that an edit left.
        self.afters: dict[str, str] = {}
        self.editors: set[Editor] = set()

    def explains(self, signature: str) -> bool:
        """Whether the run's edits, and nothing after them, gave the file this signature."""
        return signature in self.afters or has_log(self.last)


class BaselineUpdater:
    """Good for one moment, since it remembers what it finds on disk."""

    def __init__(
        self,
        dependencies: DependencyChecker,
        histories: dict[str, History],
        below: dict[str, list[tuple[Editor, Edit]]],
        is_upstream: Callable[[str, str], bool],
        final: bool,
    ) -> None:
        self._dependencies, self._histories, self._below = dependencies, histories, below
        self._is_upstream, self._final = cache(is_upstream), final
        self._left = cache(self._state_left)
        self._listings = cache(self._listing_states)
        self._forgives = cache(self._forgives_all)

    def baseline(self, node_id: str, access: Access, earlier: str | None) -> str | None:
        kind, name, state = access
        if kind in PATTERNS:
            now, undone = self._listings(node_id, kind, name)
            return now if state in undone or earlier in undone else None
        path = locate(self._dependencies.root, name)
        if kind in DATABASES or kind == "wrote" or (state != UNSTABLE and self._forgives(node_id, path)):
            return self._left(kind, path)
        return None

    def _is_later(self, node_id: str, editor: Editor) -> bool:
        return editor[1] if editor[0] == node_id else self._is_upstream(node_id, editor[0])

    def _forgives_all(self, node_id: str, path: str) -> bool:
        """Whether the graph's edges put every edit before or after the node, and some after."""
        editors = self._histories[path].editors
        others = [editor[0] for editor in editors if not self._is_later(node_id, editor)]
        return len(others) < len(editors) and all(n != node_id and self._is_upstream(n, node_id) for n in others)

    def _state_left(self, kind: str, path: str) -> str | None:
        history = self._histories[path]
        signature, st = look(path, kind in DATABASES)
        if not history.explains(signature):
            return "@" + history.last if kind in CONTENTS else None
        if kind not in CONTENTS:
            return self._dependencies.disk.state(kind, path)
        if digest := history.afters.get(signature):
            return f"{digest}@{signature}"
        if st and (not self._final or (st.st_size > _LARGEST_HASHED and not has_log(signature))):
            return "@" + signature
        return "@".join(self._dependencies.content(path, kind in DATABASES))

    def _listing_states(self, node_id: str, kind: str, name: str) -> tuple[str, set[str]]:
        """A pattern's state now, and each state that it had before a name was added or removed by a later step."""
        from barca_core.tracking.patterns import Pattern, sum_state, total

        pattern = Pattern(self._dependencies.root, kind, name)
        number = total(pattern.members())
        now = sum_state(number)
        undone = {now}
        for editor, edit in reversed(self._below[pattern.folder]):
            if editor[0] == node_id or self._is_later(node_id, editor):
                number += total(pattern.member(edit.path, edit.before)) - total(pattern.member(edit.path, edit.after))
                undone.add(sum_state(number))
        return now, undone
