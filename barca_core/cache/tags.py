"""Tagged results in the cache: keeping their artifacts, and serving them to `tagged(...)` inputs."""

import os
from shutil import copyfile

from barca_core.cache.artifacts import path_of
from barca_core.cache.decision import DEFAULT_POLICY, Decision
from barca_core.cache.hashes import HashInputs
from barca_core.cache.keys import Keys
from barca_core.cache.node_results import NodeResults
from barca_core.metadata.latest_results import ResultTable
from barca_core.metadata.tags import Tag
from barca_core.model.errors import InfraError, UsageError
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import unwritable


def copy_artifact(state: str, old: Result, new: Result) -> None:
    """A run replaces an artifact by renaming another onto it, so a second name for the same file is copy enough."""
    if old.path == new.path:
        return
    source, path = path_of(state, old), path_of(state, new)
    draft = f"{path}.{os.getpid()}"
    try:
        try:
            os.link(source, draft)
        except OSError:
            copyfile(source, draft)
        os.replace(draft, path)
        # Renaming a file onto another name of itself does nothing.
        if os.path.exists(draft):
            os.unlink(draft)
    except OSError as error:
        raise unwritable(path, error) from None


def set_apart(state: str, result: Result) -> Result:
    """The result with an artifact of its own, which no run replaces."""
    suffix = f".{result.digest[:12]}"
    own = result if suffix in result.path else result._replace(path=_before_extension(result, suffix))
    copy_artifact(state, result, own)
    return own


def _before_extension(result: Result, suffix: str) -> str:
    return result.path.replace(f"/{result.run_hash}.", f"/{result.run_hash}{suffix}.")


def tagged_decision(node: Node, keys: Keys, tag: Tag | None, *, lost: bool) -> Decision:
    """For the node that stands for a `tagged(...)`, which has nothing to run."""
    source, name = node.tag_of
    command = f"barca tag {node.name.removesuffix(f'@{name}')} {name}"
    if not (tag and tag.results):
        raise UsageError(
            f"{source} has no tag '{name}' in this environment, and an input asks for it.", f"Tag a result: {command}"
        )
    if len(tag.results) > 1:
        raise UsageError(
            f"The tag '{name}' of {source} names {len(tag.results):,} keys, and tagged(...) takes one result.",
            f"Tag one key: {command} --partition DIM=KEY",
        )
    if lost:
        raise InfraError(
            f"The result that the tag '{name}' of {source} names can't be used.", f"Tag another: {command}"
        )
    [packed] = tag.results.values()
    table, version = ResultTable.blank([""]), Result.of(packed).data_version
    table.put(0, version, "", packed)
    decision = Decision(
        node, DEFAULT_POLICY, HashInputs({}, {}, version, version), 0, NodeResults(keys, 1, version, table)
    )
    decision.unchanged = decision.recorded = True
    return decision
