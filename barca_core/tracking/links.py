"""What is read through a link that a step has made is not the step's own work, though the link is."""

from barca_core.plugin.unmocked import os

# As many as Linux follows.
_MOST_HOPS = 40


class MadeLinks(dict[str, str]):
    """The absolute target of each of the running step's links, which may be gone by the time a read is noted."""

    def note(self, path: str, target: str) -> None:
        """With no target, whatever is now at the path is no link."""
        if target:
            self[path] = os.path.join(os.path.dirname(path), target)
        else:
            self.pop(path, None)

    def follow(self, path: str, *, to_end: bool) -> str:
        """Where a path leads by these links alone. Its last part is followed only `to_end`."""
        for _ in range(_MOST_HOPS):
            parts = path.split("/")
            starts = ("/".join(parts[:count]) for count in range(2, len(parts) + to_end))
            if not (link := next((start for start in starts if start in self), None)):
                break
            path = absolute(self[link] + path[len(link) :])
        return path


def absolute(text: str) -> str:
    if ".." in text:
        # ".." leads out of a link's target, not back to where the link is.
        before, up, after = f"/{text}/".rpartition("/../")
        if up:
            text = os.path.join(os.path.realpath(f"{before}/.."[1:]), after)
    # As `abspath`, which takes three times as long.
    return os.path.normpath(text if text[0] == "/" else f"{os.getcwd().rstrip('/')}/{text}")


def target_of(path: str | bytes) -> str:
    """A link's text, or "" for anything else."""
    try:
        return os.readlink(os.fsdecode(path))
    except (OSError, ValueError):
        return ""
