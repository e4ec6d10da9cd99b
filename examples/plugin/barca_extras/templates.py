"""Assets in `.tmpl` files: a text in which each `$name` is a key, or the value of the node of that name.

## @asset(description="The morning mail")
We sold $total items.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import PurePath
from string import Template

from barca_core.model.nodes import Node
from barca_core.plugin import Options, read_options
from barca_core.plugin.parsers import Code, FileParser, Invalid, NodeRef, NodeSpec, Sources, digest_of, read_decorators


class TemplateParser(FileParser):
    """Makes a node of each template whose first lines, marked with "## ", hold barca's decorators."""

    def __init__(self, options: Options) -> None:
        read_options("templates", options)

    def parse_file(self, path: str, text: str, sources: Sources) -> Iterator[NodeSpec]:
        lines = text.splitlines(keepends=True)
        header = [line.removeprefix("## ") for line in takewhile(lambda line: line.startswith("## "), lines)]
        if not text.startswith("## @"):
            return
        spec = read_decorators("".join(header), sources, path, PurePath(path).stem)
        inputs = dict(spec.inputs)
        for number, line in enumerate(lines[len(header) :], len(header) + 1):
            if not Template(line).is_valid():
                mistake = Invalid(number, "a '$' is not followed by a name.", "Write '$$' for a dollar sign.")
                spec = spec._replace(problem=spec.problem or mistake.problem(path))
            for name in Template(line).get_identifiers():
                if name not in spec.partitions:
                    inputs.setdefault(name, NodeRef(name, number, inferred=True))
        body = "".join(lines[len(header) :])
        code = Code(digest_of("template", body), runner=f"{__name__}:renderer", payload=body.encode())
        yield spec._replace(end_line=len(lines), inputs=inputs, code=code)


def renderer(node: Node) -> Callable[..., str]:
    """Runs in a worker, which calls the result with the step's inputs and keys as keywords."""
    return Template(node.payload.decode()).substitute
