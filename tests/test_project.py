"""The project's own shape: its layers, and the demo in its README."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"integrations"},
    {"api"},
    {"views"},
    {"commands"},
    {"evidence"},
    {"runner"},
    {"candidate"},
    {"ledger"},
    {"drift", "claims"},
    {"graph"},
    {"cache"},
    {"languages"},
    {"git"},
    {"closure", "errors", "progress", "shapes", "trees", "wording"},
]


def imports_by_module():
    """Every module of the package, with those of them that it imports, at any time."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in ROOT.glob("gitgate/**/*.py")
    }
    found = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                found[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module].update(name if name in files else node.module for name in inner)
    return {module: names & files.keys() for module, names in found.items() if "." in module}


def test_imports_point_down():
    depth = {name: index for index, names in enumerate(LAYERS) for name in names}
    imports = imports_by_module()
    layer = {module: module.split(".")[1] for module in imports}
    assert set(layer.values()) == set(depth)
    pairs = [(module, other) for module, others in imports.items() for other in others]
    across = [(one, other) for one, other in pairs if layer[one] != layer[other]]
    assert [(a, b) for a, b in across if depth[layer[b]] <= depth[layer[a]]] == []


def test_no_imports_form_a_cycle():
    imports = imports_by_module()
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_the_readme_shows_what_the_demo_prints():
    printed = subprocess.check_output([sys.executable, ROOT / "fixtures/demo.py"], text=True)
    assert "carried" in printed and "replan" in printed
    without_ids = re.compile(r"\b([0-9a-f]{7}|\d+\.\d s)\b")
    assert without_ids.sub("", printed.strip()) in without_ids.sub(
        "", (ROOT / "README.md").read_text()
    )
