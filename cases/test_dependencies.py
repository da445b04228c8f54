"""pyproject.toml declares what the package imports, and bounds what it leans on too closely."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {canonicalize_name(each.name): each for each in map(Requirement, PROJECT["dependencies"])}
# Modules that come with a declared library, which fixes their version, or with the `cluster` extra.
BROUGHT_ALONG = {"pydantic_core", "llvmlite", "dss_python_backend", "distributed"}


def imported_modules():
    for file in (ROOT / "pmubench").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    libraries = set(imported_modules()) - sys.stdlib_module_names - BROUGHT_ALONG - {"pmubench"}
    makers = packages_distributions()
    assert {canonicalize_name(makers[module][0]) for module in libraries} <= set(DECLARED)


@pytest.mark.parametrize("name", ["numba", "opendssdirect-py", "torch", "typer"])
def test_a_library_whose_private_names_we_use_is_held_to_known_minor_versions(name):
    (ceiling,) = (bound.version for bound in DECLARED[name].specifier if bound.operator == "<")
    assert "." in ceiling
