"""The package's top level, whose names are imported on first use."""

import ast
import subprocess
import sys
from pathlib import Path

import fastknn as fk


def test_type_checkers_are_told_the_same_names_and_homes():
    tree = ast.parse(Path(fk.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    declared = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert declared == fk._HOMES | dict.fromkeys(fk._MODULES)


def test_a_module_needs_no_import_of_its_own():
    code = "import sys, fastknn as fk; assert 'numpy' not in sys.modules; fk.datasets.cylinder_bell_funnel(3)"
    subprocess.run([sys.executable, "-c", code], check=True)
