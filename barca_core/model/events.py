"""What a run reports while it goes on."""

from collections.abc import Callable
from typing import Any

# JSON-ready, with a "type", an "env" and a "run_id" or None. docs/listener-plugins.md lists the types and their keys.
Event = dict[str, Any]
Listener = Callable[[Event], None]
