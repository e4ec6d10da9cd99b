from barca_core import __version__
from barca_core.model.commands import Command, Reply

COMMAND = Command(
    "Print barca's version.",
    lambda call: Reply({"version": __version__}, lambda: [f"barca {__version__}"]),
    examples=("barca version",),
    uses_env=False,
    prefers_text=True,
)
