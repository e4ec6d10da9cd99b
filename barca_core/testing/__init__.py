"""Conformance suites for plugins. Subclass one in a pytest file; each module says how."""

import pytest

pytest.register_assert_rewrite(*[f"{__name__}.{name}" for name in ("executors", "parsers", "serializers", "stores")])
