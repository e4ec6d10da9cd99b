"""A very small table library, which stands for one of your own. It knows nothing of barca."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Sheet:
    """A table as a list of values for each column's name."""

    columns: dict[str, list[Any]]
