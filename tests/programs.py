"""Generates a small Python program and two independent edits of it, as a scenario."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass
from textwrap import dedent

from program_templates import SPARE, TEMPLATES

CELLS = 7

# The statement that an import needs, and the expression that it allows.
IMPORTS = [
    ("from app.{module} import {name}", "{name}"),
    ("from app.{module} import {name} as my_{name}", "my_{name}"),
    ("from app.{module} import *", "{name}"),
    ("from app import {module}", "{module}.{name}"),
    ("import app.{module}", "app.{module}.{name}"),
    ("import app.{module} as my_{module}", "my_{module}.{name}"),
    ("from app.api_{module} import {name}", "{name}"),
]

# Runs each test with freshly imported modules, or with `--together` all in one process, as pytest
# does. A result is what the test printed, or how it failed.
RUNNER = """
import io, os, sys

sys.path[:0] = [".", "tests"]
results, out = {}, sys.stdout

def fresh(file):
    for name in [name for name in sys.modules if name.startswith(("app", "test_"))]:
        del sys.modules[name]
    return vars(__import__(file[:-3]))

files = sorted(name for name in os.listdir("tests") if name.endswith(".py"))
if "--together" in sys.argv:
    fresh = {file: vars(__import__(file[:-3])) for file in files}.get
for file in files:
    with open(f"tests/{file}") as source:
        names = [line[4:].partition("(")[0] for line in source if line.startswith("def test")]
    for name in names:
        stage, sys.stdout = "failed on import", io.StringIO()
        try:
            test = fresh(file)[name]
            stage = "failed"
            test()
            result = sys.stdout.getvalue()
        except Exception as error:
            result = f"{stage}: {type(error).__name__} {str(error).partition('(')[0]}"
        results[f"tests/{file}::{name}"] = result
print(repr(results), file=out)
"""


@dataclass(frozen=True)
class Edit:
    kind: str  # value, lines, rename, remove or call
    cell: int
    detail: str = ""


class Program:
    """One rendering. Each choice depends on the seed and its place alone, never on the edit."""

    def __init__(self, seed: int, edit: Edit | None = None, side: str = "") -> None:
        self.seed, self.edit, self.side = seed, edit, side
        self.edits: list[Edit] = []  # those that can be made
        self.uses: dict[int, set[int]] = defaultdict(set)
        self._texts = defaultdict(str, {"app/__init__.py": ""})
        self._homes: dict[str, str] = {}
        for cell, kind in enumerate(self._dice("cells").sample(sorted(TEMPLATES), CELLS)):
            self._cell(cell, dedent(TEMPLATES[kind]).lstrip("\n") + SPARE)
        for module in sorted(set(self._homes.values())):
            self._texts[f"app/api_{module}.py"] = f"from .{module} import *\n"
        for cell in range(CELLS):
            for test in (f"test_{cell}", f"test_{cell}_again"):  # That may be served a result.
                self._test(f"tests/test_{cell // 2}.py", test, [f"use{cell}"])
        pair = self._dice("pair").sample(range(CELLS), 2)
        self._test("tests/test_pair.py", "test_pair", [f"use{cell}" for cell in pair])
        if edit and edit.kind == "call":
            self._test(f"tests/test_{side}.py", "test_new", [edit.detail])

    @property
    def files(self) -> dict[str, str]:
        if not self.edit or self.edit.kind != "rename":
            return dict(self._texts)
        name = re.compile(rf"\b{self.edit.detail}\b")
        return {path: name.sub(rf"\g<0>_{self.side}", text) for path, text in self._texts.items()}

    def _dice(self, *place: object) -> random.Random:
        return random.Random(repr((self.seed, *place)))

    def _offer(self, edit: Edit) -> bool:
        """Records an edit as possible, and says whether it is the one to make."""
        if edit not in self.edits:
            self.edits.append(edit)
        return edit == self.edit

    def _cell(self, cell: int, template: str) -> None:
        for number, part in enumerate(re.split(r"(?m)^---", template.replace("#", str(cell)))):
            header, _, body = part.partition("\n") if number else ("", "", part)
            if not part:
                continue
            # A module imports only from those before it, so that there is no cycle.
            latest = max((int(home[1:]) for home in self._homes.values()), default=0)
            index = latest + (self._dice(cell, number).random() < 0.6)
            path = header.strip() or f"app/m{index}.py"
            self._part(cell, number, path, body, is_apart=bool(header))
        for name in (f"use{cell}", f"spare{cell}"):
            self._offer(Edit("call", cell, name))
            self._offer(Edit("rename", cell, name))
        if self._offer(Edit("remove", cell)):
            self._texts[path] = re.sub(rf"def spare{cell}\(\):\n.*\n", "", self._texts[path])

    def _part(self, cell: int, number: int, path: str, body: str, is_apart: bool) -> None:
        imports: list[str] = []

        def fill(match: re.Match[str]) -> str:
            if match[1]:
                return self._refer(match[1], path, imports)
            slot = f"v{cell}p{number}c{match.start()}"
            line = body[body.rfind("\n", 0, match.start()) + 1 :]
            is_changed = not line.startswith("+") and self._offer(Edit("value", cell, slot))
            literal, dice = f'"<{slot}{self.side if is_changed else ""}>"', self._dice(slot)
            if is_apart or not cell or dice.random() > 0.15:
                return literal
            self.uses[cell].add(other := dice.randrange(cell))
            return f"({literal} + {self._refer(f'use{other}', path, imports)}())"

        lines = []
        for line in re.sub(r"\$|~(\w+)", fill, body).splitlines():
            if not (marked := re.fullmatch(r"([+-])(\w)\|(.*)", line)):
                lines.append(line)
            elif self._offer(Edit("lines", cell, marked[2])) == (marked[1] == "+"):
                lines.append(marked[3])
        if not is_apart:
            module = path.removeprefix("app/").removesuffix(".py")
            for names in re.findall(r"(?m)^(?:def|class) (\w+\d)\b|^(\w+\d) =", body):
                self._homes["".join(names)] = module
            # The registrations in the cell's earlier parts must have run.
            earlier = {home for name, home in self._homes.items() if name.endswith(str(cell))}
            imports += (f"from . import {home}" for home in sorted(earlier - {module}))
        self._texts[path] += "\n".join([*dict.fromkeys(imports), "", *lines, "", ""]).lstrip("\n")

    def _refer(self, name: str, path: str, imports: list[str]) -> str:
        module = self._homes[name]
        if path == f"app/{module}.py":
            return name
        statement, expression = self._dice(path, name).choice(IMPORTS)
        imports.append(statement.format(module=module, name=name))
        return expression.format(module=module, name=name)

    def _test(self, path: str, test: str, names: list[str]) -> None:
        imports: list[str] = []
        calls = ", ".join(f"{self._refer(name, path, imports)}()" for name in names)
        self._texts[path] += "\n".join([*imports, "", f"def {test}():", f"    print({calls})\n\n"])


def generate(seed: int) -> dict[str, dict[str, str]]:
    """A scenario's files: all of the base, and those that the patch and the drift change."""
    dice, base = random.Random(seed), Program(seed)
    weights = {"value": 2, "lines": 6, "call": 2, "rename": 1, "remove": 1}

    def pick(edits: list[Edit]) -> Edit:
        return dice.choices(edits, [weights[edit.kind] for edit in edits])[0]

    # Edits drawn from anywhere seldom meet, so half of the seeds draw theirs close together.
    behavioural = [edit for edit in base.edits if edit.kind in ("value", "lines")]
    first = pick(behavioural if seed % 2 else base.edits)
    others = [edit for edit in base.edits if edit != first]
    if seed % 4 == 1:
        users = [cell for cell, used in base.uses.items() if first.cell in used]
        cell = dice.choice([first.cell, *users])
        second = Edit("call", cell, f"use{cell}")
    elif seed % 4 == 3:
        second = pick([edit for edit in others if edit.cell == first.cell])
    else:
        second = pick(others)
    scenario = {"base": base.files}
    for side, edit in (("patch", first), ("drift", second)):
        files = Program(seed, edit, side).files.items()
        scenario[side] = {path: text for path, text in files if text != scenario["base"].get(path)}
    return scenario
