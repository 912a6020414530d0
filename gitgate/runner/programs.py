"""Finds out whether a command can start, which tells "could not run" from "failed"."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from itertools import dropwhile, pairwise
from pathlib import Path

from gitgate.claims.steps import Step, expanded, steps_of
from gitgate.runner.checkout import Checkout
from gitgate.runner.process import output_of
from gitgate.trees import folders_above

_WAIT, _DOWNLOAD = 60.0, 300.0
_FETCHES = {"go": "go mod download", "cargo": "cargo tree"}
_IS_PYTHON = re.compile(r"python[\d.]*").fullmatch
_IS_LITERAL = re.compile(r"[\w./@+-]+").fullmatch
# After one of these, what the next steps run, or where they find it, cannot be told.
_SHELL = ("if", "for", "while", "until", "case", "{", ".", "source", "export", "eval", "function")
_FIND_MODULE = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))"


def missing_program(
    command: str, checkout: Checkout, env: Mapping[str, str], *, in_make: bool = False
) -> str:
    """Names the first program that a command needs and cannot find; "" if there is none."""
    typed = steps_of(command)
    for step in dict.fromkeys([*typed, *expanded(typed, checkout.files, checkout.read)]):
        if step.words[0] in _SHELL or any(word.startswith("PATH=") for word in step.words):
            break
        folder = checkout.root / step.folder
        if folder.is_dir() and (missing := _missing(step, checkout.root, env)):
            return missing
        if folder.is_dir() and step.tool[0] == "make" and not in_make:
            code, recipes = output_of(["make", "-sn", *step.tool[1:]], folder, env, _WAIT)
            lines = [] if code else os.fsdecode(recipes).replace("\\\n", " ").splitlines()
            inner = (f"cd {shlex.quote(f'./{step.folder}')} && {line}" for line in lines)
            for line in inner:
                if missing := missing_program(line, checkout, env, in_make=True):
                    return missing
    return ""


def failing_download(command: str, checkout: Checkout, env: Mapping[str, str]) -> str:
    """Go and Cargo fetch packages as they test. Names the command for just that, if it fails."""
    for step in steps_of(command):
        fetch, folder = _FETCHES.get(step.tool[0]), checkout.root / step.folder
        if fetch and folder.is_dir() and output_of(fetch, folder, env, _DOWNLOAD)[0] != 0:
            return fetch
    return ""


def _missing(step: Step, root: Path, env: Mapping[str, str]) -> str:
    folder = root / step.folder
    words = list(dropwhile(re.compile(r"\w+=").match, step.words))
    if not words or not _IS_LITERAL(words[0]):
        return ""
    # Node's launchers and scripts add these.
    bins = (root / above / "node_modules/.bin" for above in folders_above(f"{step.folder}/x"))
    env = {**env, "PATH": os.pathsep.join([env.get("PATH", os.defpath), *map(str, bins)])}

    def works(*command: str) -> bool:
        return output_of(list(command), folder, env, _WAIT)[0] == 0

    if "/" in words[0]:  # One that the tree lacks or cannot build is the tree's failure.
        is_installed = re.search(r"^/|(^|/)\.?bin/", words[0])
        if is_installed and not os.access(folder / words[0], os.X_OK):
            return words[0]
    elif not works("sh", "-c", 'command -v "$1"', "sh", words[0]):
        return words[0]
    if python := next((word for word in words[:4] if _IS_PYTHON(os.path.basename(word))), None):
        modules = (after.partition(".")[0] for flag, after in pairwise(words) if flag == "-m")
        module = "django" if step.tool[0] == "manage.py" else next(modules, None)
        is_found = not module or works(python, "-c", _FIND_MODULE, module)
        sets_path = any(word.startswith("PYTHONPATH=") for word in step.words)
        return "" if is_found or sets_path else f"the Python module {module}"
    if words[0] == "cargo" and words[1:2] in (["clippy"], ["fmt"], ["nextest"]):
        return "" if works("cargo", words[1], "--version") else f"cargo {words[1]}"
    is_launched = words[0] in ("uv", "poetry", "pdm", "pipenv", "npx") and step.tool[0] in words
    is_there = shutil.which(step.tool[0], path=env["PATH"]) or (folder / step.tool[0]).exists()
    return step.tool[0] if is_launched and not is_there else ""
