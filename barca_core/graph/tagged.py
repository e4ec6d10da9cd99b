"""The node that stands for `tagged(asset, name)`. It has no inputs, so nothing runs for its sake."""

from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.model.problems import Invalid
from barca_core.model.specs import NodeRef, Parts


def tag_node(source: Node, reference: NodeRef, parts: Parts) -> Node:
    tag = reference.tag
    if source.kind != "asset":
        message = f"'{source.function}' is a {source.kind}, and only an asset has tags."
        raise Invalid(reference.line, message, "Remove tagged(...).")
    node_id = f"{source.id}@{tag}"
    definition = digest_of("tagged", node_id)
    parts[definition] = "code", node_id, definition, "", 0, 0, ()
    return Node(
        *(node_id, source.kind, source.file, source.module, f"{source.function}@{tag}", source.line, source.end_line),
        definition=definition,
        # As with any cutoff, a consumer then hashes the classes that a pickled result names.
        classes=source.classes,
        cutoff=True,
        description=f"The result of {source.name} that is tagged '{tag}'.",
        tag_of=(source.id, tag),
    )
