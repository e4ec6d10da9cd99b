"""The graph as a picture: SVG that needs no script, font or network."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from typing import Any

from barca_core.cli.diagrams import labels_of, tree

_CHARACTER, _HEIGHT, _ROW, _GAP, _MARGIN = 7.5, 28, 42, 56, 8
_FILLS = {"asset": "#e3edfb", "sensor": "#e2f4e6", "task": "#fbeedd", "check": "#efe6f8"}


class Drawing(dict[str, Any]):
    """The reply of `barca graph`, which a notebook shows as a picture and a console as a tree."""

    def __repr__(self) -> str:
        return "\n".join(tree(self))

    def _repr_svg_(self) -> str:
        return "".join(_svg(self))


def _svg(graph: dict[str, Any]) -> Iterator[str]:
    labels = {node: "".join(c if c.isprintable() else "?" for c in text) for node, text in labels_of(graph).items()}
    boxes: dict[str, tuple[float, float, float]] = {}
    left: float = _MARGIN
    for column in _columns(graph):
        width, top = max(len(labels[node["id"]]) for node in column) * _CHARACTER + 20, float(_MARGIN)
        # Each goes level with its inputs, or else in the next free place below.
        levels = {n["id"]: sum(boxes[up][1] for up in n["inputs"]) / max(len(n["inputs"]), 1) for n in column}
        for node_id in sorted(levels, key=levels.__getitem__):
            top = max(top, levels[node_id])
            boxes[node_id], top = (left, top, width), top + _ROW
        left += width + _GAP
    height = max((top for _, top, _ in boxes.values()), default=0) + _HEIGHT + 2 * _ROW
    size = f'width="{left:.0f}" height="{height:.0f}" viewBox="0 0 {left:.0f} {height:.0f}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="12">'
    for edge in graph["edges"]:
        (x, y, width), (x2, y2, _) = boxes[edge["from"]], boxes[edge["to"]]
        x, y, y2 = x + width, y + _HEIGHT / 2, y2 + _HEIGHT / 2
        # One that skips a column bows, so that it does not hide behind the nodes between.
        bow = _ROW * (x2 - x > _GAP + 1)
        curve = f"M{x},{y} C{x + _GAP / 2},{y + bow} {x2 - _GAP / 2},{y2 + bow} {x2},{y2} m-6,-4 l6,4 l-6,4"
        yield f'<path d="{curve}" fill="none" stroke="#8792a2" stroke-width="{1 + (edge["mode"] == "collect")}"/>'
    for node in graph["nodes"]:
        x, y, width = boxes[node["id"]]
        yield f'<g><title>{node["kind"]}</title><rect x="{x}" y="{y}" width="{width}" height="{_HEIGHT}" rx="6" '
        yield f'fill="{_FILLS[node["kind"]]}" stroke="#8792a2"/><text x="{x + width / 2}" y="{y + 18}" '
        yield f'text-anchor="middle" fill="#1a2330">{escape(labels[node["id"]])}</text></g>'
    yield "</svg>"


def _columns(graph: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """A node is one column to the right of its last input. Inputs come first in the reply."""
    ranks: dict[str, int] = {}
    columns = defaultdict(list)
    for node in graph["nodes"]:
        ranks[node["id"]] = max((ranks[above] + 1 for above in node["inputs"]), default=0)
        columns[ranks[node["id"]]].append(node)
    return [columns[rank] for rank in sorted(columns)]
