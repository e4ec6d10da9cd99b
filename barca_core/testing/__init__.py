"""Conformance suites for plugins. Subclass one in a pytest file; each module says how."""

from pkgutil import iter_modules

import pytest

pytest.register_assert_rewrite(*[f"{__name__}.{module.name}" for module in iter_modules(__path__)])
