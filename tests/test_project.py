"""The project's own shape: its layers, and the demo in its README."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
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
    {"errors", "progress", "shapes", "trees", "wording"},
]


def test_imports_point_down():
    depth = {name: index for index, names in enumerate(LAYERS) for name in names}
    upward = []
    for file in ROOT.glob("gitgate/*/**/*.py"):
        own = file.relative_to(ROOT).parts[1]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
                layers = [parts[1] for parts in names if parts[0] == "gitgate"]
                upward += [
                    (file, layer) for layer in layers if layer != own and depth[layer] <= depth[own]
                ]
    assert upward == []


def test_the_readme_shows_what_the_demo_prints():
    printed = subprocess.check_output([sys.executable, ROOT / "fixtures/scenario.py"], text=True)
    shown = printed[printed.index("replan:") : printed.index("(exit code 11)")]
    without_ids = re.compile(r"\b[0-9a-f]{7}\b")
    assert without_ids.sub("", shown) in without_ids.sub("", (ROOT / "README.md").read_text())
