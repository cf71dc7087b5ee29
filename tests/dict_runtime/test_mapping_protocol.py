"""CPython's own tests of a mapping."""

import os
from typing import Any

import pytest

from dict_runtime import Dict

if os.environ.get("CI"):
    from test import mapping_tests
else:  # Debian and conda ship Python's test suite as a package of its own
    mapping_tests = pytest.importorskip("test.mapping_tests")


class TestBareKeys(mapping_tests.BasicTestMappingProtocol):
    type2test = Dict[str, Any]


class TestTokenKeys(mapping_tests.BasicTestMappingProtocol):
    type2test = Dict[Any, Any]
