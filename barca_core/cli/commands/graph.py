from barca_core.cli.diagrams import dot, mermaid, tree
from barca_core.model.commands import Command, Option, Reply
from barca_core.service.call import Call, print_warnings
from barca_core.service.listing import graph

_FORMATS = {"tree": tree, "mermaid": mermaid, "dot": dot}


def _graph(call: Call) -> Reply:
    targets, files = call.targets_and_files()
    with call.session(files) as session:
        report = graph(session, targets)
    print_warnings(report)
    chosen = call.options["format"]
    # A diagram is asked for in order to be piped, so only the flag itself turns it into JSON.
    data = None if chosen and not (call.options["json"] or call.options["fields"]) else report
    return Reply(data, lambda: _FORMATS[chosen or "tree"](report))


COMMAND = Command(
    "Draw the graph as a tree, or as Mermaid or DOT text.",
    _graph,
    "[TARGET[,TARGET]] [FILES]...",
    (Option("--format", "Print this, even when piped.", "|".join(_FORMATS), choices=tuple(_FORMATS)),),
    examples=(
        "barca graph",
        "barca graph total --format mermaid  # total and all that it needs",
        "barca graph --format dot | dot -Tsvg > graph.svg",
    ),
    listing="nodes",
    uses_env=False,
)
