from barca_core.cli.showing import only_files
from barca_core.model.commands import AS_OF, Command, Option, Reply
from barca_core.service.call import Call, print_warnings
from barca_core.service.listing import plan


def _plan(call: Call) -> Reply:
    with call.session(only_files(call)) as session:
        report = plan(session, call.options["partition"])
    print_warnings(report)
    return Reply(report)


COMMAND = Command(
    "Print every step as JSON, in phases of streams that can run side by side.",
    _plan,
    "[FILES]...",
    (Option("--partition", "Only these keys. JSON works too.", "DIM=A,B", "each"), AS_OF),
    examples=("barca plan", "barca plan pipeline.py --partition region=emea"),
)
