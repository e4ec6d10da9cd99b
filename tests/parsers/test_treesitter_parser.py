import pytest

from barca_core.model.declarations import Declaration
from barca_core.model.errors import UsageError
from barca_treesitter.parser import TreeSitterParser

STEP = "@asset(a=1)  # why\n# more\n@other\nasync def f(): pass\n"


@pytest.mark.parametrize(
    "above",
    [
        "",
        "a = *[1], 2\n",
        "x[*(1, 2)]\n",
        "def g():\n    return (a +\nb)\n",
        "x = '''\n@asset\ndef g(): pass'''\n",
        "def g(:\n\n",
    ],
)
def test_a_decorated_function_is_found_whatever_stands_above_it(above):
    found = TreeSitterParser({}).parse(f"{above}{STEP}".encode())
    assert found == [Declaration("f", above.count("\n") + 4, ("asset(a=1)", "other"))]


def test_nested_functions_are_found_in_order():
    source = b"@a\nclass A:\n    @b\n    def f():\n        @c\n        def g(): pass\n@d\ndef h(): pass\n"
    assert [declaration.function for declaration in TreeSitterParser({}).parse(source)] == ["f", "g", "h"]


def test_an_unknown_option_is_refused():
    with pytest.raises(UsageError, match="takes no settings"):
        TreeSitterParser({"fast": True})
