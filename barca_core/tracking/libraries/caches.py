"""Libraries that serve a file from their own memory, after an earlier step has made them read it."""

from functools import wraps
from types import ModuleType
from typing import Any

from barca_core.tracking.libraries.wrapping import argument, wrap
from barca_core.tracking.recorder import Recorder


def patch(module: ModuleType, recorder: Recorder) -> None:
    def read(path: object) -> None:
        caller = recorder.stack.caller()
        if caller and (name := recorder.names.of(path, caller)):
            recorder.read("file", name)

    def read_lines(args: tuple[Any, ...], options: dict[str, Any]) -> None:
        caller = recorder.stack.caller()
        # Other libraries use it to show source code.
        if caller and caller.function in ("", "getline"):
            read(argument(args, options, 0, "filename"))

    if module.__name__ == "linecache":
        wrap(recorder, module, "getlines", read_lines)
        return
    load = module.Environment._load_template

    @wraps(load)
    def load_template(*args: Any, **options: Any) -> Any:
        template = load(*args, **options)
        if template.filename != "<template>":
            recorder.observe(read, template.filename)
        return template

    module.Environment._load_template = load_template
