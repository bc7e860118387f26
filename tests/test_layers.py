"""Imports point down the table of layers in docs/architecture.md."""

import ast
import importlib.util
import re
from pathlib import Path

import fastknn

PACKAGE = Path(fastknn.__file__).parent


def depths():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.M)
    return {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}


def imported_layers(path):
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = ""
            if isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), package) + "."
            for top, *rest in ((source + alias.name).split(".") for alias in node.names):
                if top == "fastknn":
                    yield rest[0] if rest and (PACKAGE / rest[0]).is_dir() else "__init__"


def test_imports_point_down():
    depth = depths()
    upward = [
        (str(path.relative_to(PACKAGE)), layer)
        for path in PACKAGE.glob("*/**/*.py")
        for layer in imported_layers(path)
        if depth[layer] < depth[path.relative_to(PACKAGE).parts[0]]
    ]
    assert not upward
    assert set(imported_layers(PACKAGE / "estimators" / "voting.py")) >= {"indexes", "kernels", "runtime"}
