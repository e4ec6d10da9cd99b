"""What a step can leave behind in polars."""

from typing import Any

import polars as pl

from barca_core.plugin.state import UNKNOWN, LibraryState, pickled_content


class PolarsState(LibraryState):
    """Vouches for polars, but not for its settings, its seed, its registries or its cache of categories."""

    vouched = True
    stateful_names = frozenset(
        (
            "Categorical",
            "Categories",
            "Config",
            "api",
            "enable_string_cache",
            "plot",
            "plugins",
            "sample",
            "set_random_seed",
            "shuffle",
            "style",
        )
    )

    def content(self, value: Any) -> object:
        return pickled_content(value) if isinstance(value, pl.DataFrame | pl.Series) else UNKNOWN


STATE = PolarsState()
