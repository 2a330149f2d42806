"""No modules import each other, even inside a function or for a type hint."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import eluder
import pytest

ROOT = Path(eluder.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(source):
    """Yield the package's modules that this code names in an import."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                if name != "eluder._native":
                    yield from [name] if name in MODULES else {node.module} & MODULES.keys()


def folder(module):
    """Return the subpackage that holds a module, or else the module."""
    parent = MODULES[module].parent
    return module if parent == ROOT else parent.relative_to(ROOT).as_posix()


def circle(sources, unit):
    graph = {unit(module): set() for module in sources}
    for module, source in sources.items():
        graph[unit(module)] |= {*map(unit, imported(source))} - {unit(module)}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("unit", [str, folder], ids=["modules", "folders"])
def test_there_is_no_import_circle(unit):
    sources = {module: path.read_text("utf-8") for module, path in MODULES.items()}
    assert circle(sources, unit) is None
    sources["eluder._support.text"] += "def late():\n    from eluder import LinTS\n"
    assert "eluder" in circle(sources, unit)
