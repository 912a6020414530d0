"""Writes a seeded repository of Python files, with a patch and several kinds of drift.

Modules lie in packages, and packages in areas. A module imports its neighbours, the earlier
packages of its area, and the shared core. A larger repository only has more areas, so the patch,
the drift and their cones are the same at any size from 2,000 files up.

    main       the base
    patch      one commit, which edits a function in the first area
    apart-K    K commits that take turns over ten modules in other areas
    meets-K    the same, but every tenth commit, and the last, edits what the patch calls
    wide-K     K commits, each to another module in other areas
"""

import argparse
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from random import Random

MODULES, PACKAGES, CORE = 20, 8, 12  # to a package; to an area; modules of the core
DRIFTING_AREAS, SPREAD = 8, 10
VERBS = "load save merge split check build parse render price rank count apply".split()  # noqa: SIM905
NOUNS = "order user batch route quota ticket ledger report token parcel".split()  # noqa: SIM905
MANIFEST = '[project]\nname = "app"\nversion = "1"\n\n[tool.pytest.ini_options]\npythonpath = "."\n'
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef values():\n    return [3, 1, 2]\n"

CORE_MODULE = '''"""Shared helpers, part {n}."""

import functools

SCALE_{n} = {n} + 2


def traced_{n}(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def clamp_{n}(value, low=0, high=10_000):
    return max(low, min(high, value * SCALE_{n}))


class Record{n}:
    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return f"<{{type(self).__name__}} {{self.name}}>"

    def describe(self):
        return self.name.title()
'''

HEADER = '''"""Handles each {noun} of {name}, from its arrival to its summary."""

from dataclasses import dataclass, field

from app.core.part{core} import Record{core}, clamp_{core}, traced_{core}
{imports}
LIMIT = {limit}
STATES = {{"new": 0, "open": 1, "held": 2, "done": 3}}


@dataclass
class Options:
    strict: bool = False
    weight: int = {weight}
    tags: list[str] = field(default_factory=list)


class {cls}(Record{core}):
    """Keeps the values of one {noun} in the order of their arrival."""

    def __init__(self, name, options=None):
        super().__init__(name)
        self.options = options or Options()
        self.values = []

    @property
    def size(self):
        return len(self.values)

    def add(self, value):
        if self.options.strict and value > LIMIT:
            raise ValueError(f"{{value}} is too large for {{self.describe()}}")
        self.values.append(clamp_{core}(value))
        return self

    def {verb}(self, state="new"):
        ranked = sorted(self.values, reverse=STATES[state] > 1)
        return [value * self.options.weight for value in ranked]
'''

FUNCTION = '''

{decorator}def {function}(values, options=None):
    """Gives the {noun}s that are left when those above the limit are set aside."""
    holder = {cls}("{noun}", options)
    offset = {offset}
    for value in values:
        # A value that is not positive marks a gap in the input.
        if value > 0:
            holder.add(value + offset)
    kept = [value for value in holder.{verb}() if value < LIMIT]
    return {result}
'''

TEST = """

def test_{function}(values):
    assert len({stem}.{function}(values)) <= len(values)
    assert {stem}.{function}([]) == []
"""


@dataclass(frozen=True)
class Module:
    seed: int
    number: int

    def random(self, purpose: str) -> Random:
        return Random(f"{self.seed} {self.number} {purpose}")

    @property
    def name(self) -> str:
        package, own = divmod(self.number, MODULES)
        noun = self.random("name").choice(NOUNS)
        return f"app.area{package // PACKAGES}.pkg{package % PACKAGES}.{noun}{own}"

    @property
    def path(self) -> str:
        return self.name.replace(".", "/") + ".py"

    @property
    def functions(self) -> list[str]:
        random = self.random("functions")
        verbs = random.sample(VERBS, random.randint(4, 6))
        return [f"{verb}_{random.choice(NOUNS)}_{self.number}" for verb in verbs]

    @property
    def imports(self) -> list["Module"]:
        """Only earlier modules, so there is no cycle."""
        random = self.random("imports")
        near = range(self.number - self.number % MODULES, self.number)
        far = range(self.number - self.number % (MODULES * PACKAGES), near.start)
        chosen = random.sample(near, min(2, len(near))) + random.sample(far, min(1, len(far)))
        return [Module(self.seed, number) for number in chosen]

    def source(self, edit: int = 0) -> str:
        """`edit` changes a number in the first function, which is the one that others call."""
        random = self.random("source")
        noun, core = random.choice(NOUNS), random.randrange(CORE)
        words = {"noun": noun, "core": core, "verb": random.choice(VERBS)}
        words["cls"] = f"{noun.title()}Store{self.number}"
        called = [module.functions[0] for module in self.imports]
        text = HEADER.format(
            name=self.name,
            imports="".join(f"from {m.name} import {m.functions[0]}\n" for m in self.imports),
            limit=random.randrange(500, 5000),
            weight=random.randint(1, 5),
            **words,
        )
        for index, function in enumerate(self.functions):
            text += FUNCTION.format(
                function=function,
                decorator=f"@traced_{core}\n" if random.random() < 0.3 else "",
                offset=random.randrange(9) + (0 if index else edit),
                result=f"{called[index]}(kept)" if index < len(called) else "kept",
                **words,
            )
        return text

    def files(self) -> Iterator[tuple[str, str]]:
        package, _, stem = self.name.rpartition(".")
        folder = package.replace(".", "/")
        if self.number % (MODULES * PACKAGES) == 0:
            yield f"{folder.rpartition('/')[0]}/__init__.py", ""
        yield self.path, self.source()
        if self.number % MODULES == 0:
            yield f"{folder}/__init__.py", f"from .{stem} import {self.functions[0]}\n"
        if self.number % 4 == 0:
            tests = "".join(TEST.format(function=name, stem=stem) for name in self.functions)
            path = f"tests/{folder.removeprefix('app/')}/test_{stem}_{self.number}.py"
            yield path, f"from {package} import {stem}\n{tests}"


def base_files(seed: int) -> Iterator[tuple[str, str]]:
    yield from (("app/__init__.py", ""), ("app/core/__init__.py", ""), ("conftest.py", CONFTEST))
    yield from ((f"app/core/part{n}.py", CORE_MODULE.format(n=n)) for n in range(CORE))
    for number in count():
        yield from Module(seed, number).files()


def commit(branch: str, step: int, message: str, files: dict[str, str]) -> str:
    """In the language of git fast-import. Step 1 starts a branch from main."""
    who = f"Bench <bench@example.invalid> {1_700_000_000 + 60 * step} +0000"
    head = f"commit refs/heads/{branch}\ncommitter {who}\ndata {len(message)}\n{message}\n"
    edits = (f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    return head + ("from refs/heads/main\n" if step == 1 else "") + "".join(edits)


def history(seed: int, size: int, lengths: list[int]) -> Iterator[str]:
    files = dict(islice(base_files(seed), size))
    yield commit("main", 0, "Start", files | {"pyproject.toml": MANIFEST})
    area = MODULES * PACKAGES
    patched = Module(seed, area // 2 + MODULES // 2)
    yield commit("patch", 1, "Raise an offset", {patched.path: patched.source(1)})
    others = (Module(seed, number) for number in range(area, area * (1 + DRIFTING_AREAS)))
    far = [module for module in others if module.path in files]
    Random(seed).shuffle(far)
    for length in lengths:
        for kind in ("apart", "meets", "wide"):
            pool = far if kind == "wide" else far[:SPREAD]
            for step in range(1, length + 1):
                meets = kind == "meets" and (length - step) % SPREAD == 0
                module = patched.imports[0] if meets else pool[step % len(pool)]
                edit = {module.path: module.source(step)}
                yield commit(f"{kind}-{length}", step, f"Tune {module.name}", edit)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--files", type=int, default=2000, help="Python files; at least 300")
    parser.add_argument("--commits", type=int, nargs="+", default=[10, 1000], metavar="K")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.files < 300 or options.folder.exists():
        parser.error("needs a new folder and at least 300 files")
    subprocess.run(["git", "init", "-q", "-b", "main", options.folder], check=True)
    stream = "".join(history(options.seed, options.files, options.commits)).encode()
    git = ["git", "-C", options.folder]
    subprocess.run([*git, "fast-import", "--quiet"], input=stream, check=True)
    subprocess.run([*git, "checkout", "-qf", "patch"], check=True)


if __name__ == "__main__":
    main()
