"""The rules under "Layers" in docs/architecture.md."""

import ast
import importlib.util
import re
from pathlib import Path

import fastknn
from fastknn import metrics

PACKAGE = Path(fastknn.__file__).parent
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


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


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names(tree):
    """Those that a module defines, and those that it imports or reads from objects other than its own."""
    defined, used = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(
                ast.Name("self" | "cls") | ast.Call(ast.Name("super" | "type")), name, context
            ):
                if isinstance(context, ast.Store):  # a subclass may read its bases' names
                    defined.add(name)
            case ast.Attribute(attr=name) | ast.alias(name):
                used.add(name)
    return set(filter(is_private, defined)), set(filter(is_private, used))


def test_no_module_uses_the_private_names_of_another():
    names = {path: private_names(tree) for path, tree in MODULES.items()}
    ours = set().union(*(defined for defined, _ in names.values()))
    foreign = {(path.as_posix(), name) for path, (own, used) in names.items() for name in used & ours - own}
    assert foreign <= {("estimators/tuning.py", "_partial_fit")}  # its own base's method, on a fold's model
    assert private_names(ast.parse("from a import _b; c._d; self._e = self._f")) == ({"_e"}, {"_b", "_d"})


def compared_metrics(tree):
    return [
        part.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.MatchValue)
        for part in ast.walk(node)
        if isinstance(part, ast.Constant) and part.value in metrics.KINDS.keys() - {"p"}  # also an option
    ]


def test_only_the_metrics_compare_their_names():
    others = {path: tree for path, tree in MODULES.items() if path.parts[0] != "metrics"}
    assert not {(str(path), name) for path, tree in others.items() for name in compared_metrics(tree)}
    assert compared_metrics(ast.parse("name in ('l1', 'dtw') or name == 'auto'")) == ["l1", "dtw"]
