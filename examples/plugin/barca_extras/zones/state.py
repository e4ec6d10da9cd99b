"""Lets steps that use `zoneinfo` share a process."""

import zoneinfo

from barca_core.plugin.state import UNKNOWN, LibraryState


class ZoneState(LibraryState):
    """Vouches for `zoneinfo`, whose memory of zones changes no answer."""

    vouched = True
    stateful_names = frozenset(("clear_cache",))

    def settings(self) -> object:
        return zoneinfo.TZPATH

    def content(self, value: object) -> object:
        # A zone can't be changed.
        return None if isinstance(value, zoneinfo.ZoneInfo) else UNKNOWN


STATE = ZoneState()
