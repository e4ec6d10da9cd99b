"""What a step can leave behind in pandas: its options, and the content of a frame."""

from typing import Any

import pandas as pd

from barca_core.plugin.state import UNKNOWN, LibraryState, pickled_content


class PandasState(LibraryState):
    """Vouches for pandas, but not for the parts that register something or draw with another library."""

    vouched = True
    stateful_names = frozenset(
        ("boxplot", "extensions", "hist", "plot", "plotting", "set_eng_float_format", "style", "to_clipboard")
    )

    def settings(self) -> object:
        # The nested dict behind `pd.options`, which has no public way to list it.
        groups = [vars(pd.options)["d"]]
        for group in groups:
            groups += filter(dict.__instancecheck__, group.values())
        return list(map(dict.copy, groups))

    def content(self, value: Any) -> object:
        if not isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return UNKNOWN
        # Its pickle leaves out the attributes that code has given it.
        return pickled_content((value, {name: each for name, each in vars(value).items() if name[0] != "_"}))


STATE = PandasState()
