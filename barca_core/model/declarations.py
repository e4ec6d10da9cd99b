"""What a parser finds in one file, before any name is resolved."""

from typing import NamedTuple


class Declaration(NamedTuple):
    """A function that may be a node.

    The core decides which decorators are barca's by following the file's imports, and takes the parameters and their
    annotations from the function that Python itself would call.
    """

    function: str
    # The line of its `def`, counted from 1.
    line: int
    # Outermost first, each as a Python expression without the "@", such as 'asset(inputs={"rows": rows})'.
    decorators: tuple[str, ...]
