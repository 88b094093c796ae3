"""The package's imports: the core stands alone, and nothing goes round in a circle."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import polyhedral_sklearn

ROOT = Path(polyhedral_sklearn.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in ROOT.rglob("*.py")
}


@cache
def imports(module):
    return set(each_import(module))


def each_import(module):
    path = FILES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield child if (child := f"{base}.{alias.name}") in FILES else base


@pytest.mark.parametrize(
    ("part", "foreign"), [("_core", "sklearn"), ("_verifier", "polyhedral_sklearn")]
)
def test_part_stands_alone(part, foreign):
    own = f"polyhedral_sklearn.{part}"
    modules = [module for module in FILES if module.startswith(own)]
    used = {name for module in modules for name in imports(module)}
    assert any(name.startswith(f"{own}.") for name in used)
    outside = {name.split(".")[0] for name in used if not name.startswith(own)}
    assert not outside & {foreign, "polyhedral_sklearn"}


def test_no_import_cycle():
    graph = {module: imports(module) & FILES.keys() for module in FILES}
    assert (
        "polyhedral_sklearn._core.gram" in graph["polyhedral_sklearn._core.face.dual"]
    )
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)
