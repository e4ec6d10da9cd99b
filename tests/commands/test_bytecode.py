import py_compile
from importlib.util import module_from_spec

from barca_core.cli.bytecode import BytecodeLoader


def test_only_bytecode_that_matches_its_source_is_loaded(tmp_path):
    def find(name="barca_core.sample"):
        return BytecodeLoader.find_spec(name, [str(tmp_path)])

    source = tmp_path / "sample.py"
    source.write_text("def f(): return 1")
    assert find() is None
    py_compile.compile(source, dfile="elsewhere.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    module = module_from_spec(find())
    module.__loader__.exec_module(module)
    assert (module.f(), module.f.__code__.co_filename) == (1, str(source))
    assert find("project.sample") is None
    source.write_text("def f(): return 22")
    assert find() is None
