"""The package's layers: what may import what, and that no name means two things."""

import ast
from collections import defaultdict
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
# From the bottom up, as in docs/architecture.md.
LAYERS = [
    {"_warnings"},
    {"_core", "_verifier"},
    {"_spaces", "_table", "_observations"},
    {"_validation"},
    {"_model"},
    {"_base", "_storage", "_classes", "_fit", "_rules", "_subtypes"},
    {"_unwrap"},
    {"inspection", "regions", "onnx", "certificates", "bounds", "dask", "_cluster"}
    | {"kernels", "datasets"},
]
FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals"}
FRAME_MEMBERS = {"columns", "column_names", "dtypes", "iloc", "to_pylist"}


@cache
def syntax(module):
    return ast.parse(FILES[module].read_text(encoding="utf-8"))


@cache
def imports(module):
    return set(each_import(module))


def each_import(module):
    path = FILES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(syntax(module)):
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


def test_no_part_imports_from_a_higher_layer():
    height = {part: k for k, layer in enumerate(LAYERS) for part in layer}
    heights = {m: height[m.split(".")[1]] for m in FILES if "." in m}
    steps = {(m, used) for m in heights for used in imports(m) & heights.keys()}
    assert any(heights[used] < heights[m] for m, used in steps)
    assert not {(m, used) for m, used in steps if heights[used] > heights[m]}


def within(*parts):
    """Return the modules in these parts of the package."""
    return [module for module in FILES if {*module.split(".")[1:2]} & {*parts}]


@pytest.mark.parametrize("part", ["inspection", "regions", "onnx"])
def test_the_readers_of_a_model_share_nothing_private(part):
    others = within(*{"inspection", "regions", "onnx"} - {part})
    private = {module for module in others if "._" in module}
    used = {name for module in within(part) for name in imports(module)}
    assert private
    assert "polyhedral_sklearn._unwrap" in used
    assert not used & private


def frame_libraries(module):
    """Return the frame libraries that a module imports, and their members it uses."""
    found = {name.split(".")[0] for name in imports(module)} & FRAME_LIBRARIES
    for node in ast.walk(syntax(module)):
        if isinstance(node, ast.Attribute) and node.attr in ("iloc", "to_pylist"):
            found.add(node.attr)
        elif getattr(getattr(node, "func", None), "id", "") in ("hasattr", "getattr"):
            found |= {getattr(node.args[1], "value", None)} & FRAME_MEMBERS
    return found


def test_only_the_table_layer_knows_frames():
    allowed = within("_table", "_verifier")
    assert any(map(frame_libraries, allowed))
    found = {m: frame_libraries(m) for m in FILES if m not in allowed}
    assert not {module: names for module, names in found.items() if names}


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module in FILES:
        for node in ast.walk(syntax(module)):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert "Term" in homes
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}
