"""What a run reports while it goes on."""

from collections.abc import Callable
from typing import Any

# JSON-ready, with a "type" and a "run_id". docs/listener-plugins.md lists the types and their other keys.
Event = dict[str, Any]
Listener = Callable[[Event], None]
