from barca_core.cli.commands.running import OPTIONS, run_command
from barca_core.model.commands import AT, Command

COMMAND = Command(
    "Bring assets up to date, running only the steps that are not cached.",
    run_command,
    "[TARGET[,TARGET]] [FILES]...",
    (*OPTIONS, AT),
    examples=(
        "barca get  # every asset and sensor",
        "barca get total -o value  # one asset, printing its value",
        "barca get total pipelines/  # read only these files",
        "barca get total --refresh orders  # recompute orders and what is below it",
        "barca get sales --partition region=emea",
        "barca get total --dry-run  # what would run, and why",
    ),
    listing="steps",
    uses_server=True,
)
