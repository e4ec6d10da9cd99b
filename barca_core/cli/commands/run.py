from barca_core.cli.commands.running import OPTIONS, run_command
from barca_core.model.commands import Command

COMMAND = Command(
    "Run tasks, after bringing the assets that they need up to date.",
    run_command,
    "TASK[,TASK] [FILES]...",
    OPTIONS,
    examples=(
        "barca run notify",
        "barca run notify,publish --refresh-all  # recompute every asset first",
        "barca run notify --pdb  # debug the step that fails",
    ),
    listing="steps",
    uses_server=True,
)
