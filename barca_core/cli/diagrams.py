"""The graph as text: a tree, Mermaid or DOT. Each takes the reply of `barca graph`."""

from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import short_names

# A deeper branch starts a tree of its own, so that lines stay short however long a chain is.
_DEEPEST = 12
_MERMAID_SHAPES = {"asset": '["{}"]', "sensor": '(["{}"])', "task": '[["{}"]]', "check": '{{{{"{}"}}}}'}
_DOT_SHAPES = {"asset": "box", "sensor": "ellipse", "task": "component", "check": "hexagon"}


def tree(graph: dict[str, Any]) -> Iterator[str]:
    """Each final node, with its inputs below it. A node's inputs are drawn once."""
    labels = labels_of(graph)
    nodes = {node["id"]: node for node in graph["nodes"]}
    consumed = {edge["from"] for edge in graph["edges"]}
    roots = [node_id for node_id in reversed(nodes) if node_id not in consumed]
    drawn: set[str] = set()
    while roots:
        waiting = [(roots.pop(), "", "")]
        while waiting:
            node_id, lead, indent = waiting.pop()
            node = nodes[node_id]
            line = lead + labels[node_id] + ("" if node["kind"] == "asset" else f" ({node['kind']})")
            if node["inputs"] and lead and node_id in drawn:
                yield f"{line} ..."
                continue
            drawn.add(node_id)
            if node["inputs"] and len(indent) >= 3 * _DEEPEST:
                roots.append(node_id)
                yield f"{line} (continued below)"
                continue
            yield line
            for place, above in enumerate(reversed(node["inputs"])):
                waiting.append((above, indent + ("├─ " if place else "└─ "), indent + ("│  " if place else "   ")))


def mermaid(graph: dict[str, Any]) -> Iterator[str]:
    labels = labels_of(graph)
    handles = {node_id: f"n{number}" for number, node_id in enumerate(labels)}
    yield "flowchart LR"
    for node in graph["nodes"]:
        text = "".join(c if c.isalnum() or c in " ./:,[]_-" else f"#{ord(c)};" for c in labels[node["id"]])
        yield f"    {handles[node['id']]}{_MERMAID_SHAPES[node['kind']].format(text)}"
    for edge in graph["edges"]:
        yield f"    {handles[edge['from']]} {'==>' if edge['mode'] == 'collect' else '-->'} {handles[edge['to']]}"


def dot(graph: dict[str, Any]) -> Iterator[str]:
    labels = labels_of(graph)
    yield "digraph barca {\n    rankdir=LR;"
    for node in graph["nodes"]:
        yield f"    {_quoted(node['id'])} [label={_quoted(labels[node['id']])}, shape={_DOT_SHAPES[node['kind']]}];"
    for edge in graph["edges"]:
        style = " [style=bold]" if edge["mode"] == "collect" else ""
        yield f"    {_quoted(edge['from'])} -> {_quoted(edge['to'])}{style};"
    yield "}"


def labels_of(graph: dict[str, Any]) -> dict[str, str]:
    names = short_names(node["id"] for node in graph["nodes"])
    return {
        node["id"]: names[node["id"]] + (f"[{','.join(node['dimensions'])}]" if "dimensions" in node else "")
        for node in graph["nodes"]
    }


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
