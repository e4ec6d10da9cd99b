"""Conformance suites for plugins. Subclass one in a pytest file; each module says how."""

import pytest

pytest.register_assert_rewrite("barca_core.testing")
