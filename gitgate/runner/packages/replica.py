"""Makes a virtual environment of gitgate's own with the packages of one of the user's.

Its editable installs lead to the checkout. As that is a matter of its files, it holds for every
process that its Python starts, whatever their variables.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Collection
from pathlib import Path

from gitgate.errors import UnknownStateError
from gitgate.git.repo import reason
from gitgate.runner.packages.venvs import Environment

# The second form is what installers write where a path is too long or has a space.
_SHEBANG = re.compile(rb"#![^\n]*python[^\n]*\n|#!/bin/sh\n'''exec' [^\n]*\n' '''\n").match
_LONGEST_SHEBANG = 127


def replicate(
    source: Environment,
    target: Path,
    hidden: Collection[str],
    relocated: Callable[[str], str],
    *,
    copies: bool,
) -> None:
    """Leaves out the `hidden` distributions. Without `copies`, it links to the others."""
    command = [source.base, "-I", "-m", "venv", "--without-pip", os.fspath(target)]
    if (made := subprocess.run(command, capture_output=True)).returncode:
        message = f"{source.base} cannot make a virtual environment: {reason(made.stderr)}"
        raise UnknownStateError(message, "install its venv module")
    site = next(target.glob("lib/*/site-packages"))
    if not copies:
        # Installers leave alone what lies outside their environment, and so never follow a link.
        outside = target.with_name(f"{target.name}-links") / site.name
        outside.mkdir(parents=True)
        (site / "links.pth").write_text(f"import site; site.addsitedir({str(outside)!a})\n")
        site = outside
    shown = [one for name, one in source.installed.items() if name not in hidden]
    needed = {name for one in shown for name in one.entries()}
    unwanted = {entry for name in hidden for entry in source.installed[name].entries()} - needed
    bring = _copy if copies else os.symlink
    for entry in (entry for folder in source.sites for entry in Path(folder).iterdir()):
        is_shadowed = entry.name.endswith("-info") and entry.name not in needed
        copy = site / entry.name
        if is_shadowed or entry.name in unwanted or entry.name == "__pycache__" or copy.exists():
            continue
        if entry.is_file() and (entry.suffix in (".pth", ".egg-link") or "editabl" in entry.name):
            lines = os.fsdecode(entry.read_bytes()).splitlines(keepends=True)
            kept = (line for line in lines if line.strip() not in source.sites)
            copy.write_bytes(os.fsencode(relocated("".join(kept))))
        elif entry.exists():
            bring(entry, copy)
    for one in shown:
        for path in (path for path in one.files() if path.startswith("../")):
            file, copy = one.info.parent / path, target / path.lstrip("./")
            if file.is_file() and not os.path.lexists(copy) and "/../" not in path.lstrip("./"):
                copy.parent.mkdir(parents=True, exist_ok=True)
                if not (copy.parent.name == "bin" and _rewrite_script(file, copy)):
                    bring(file, copy)


def _copy(source: Path, copy: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, copy, ignore_dangling_symlinks=True)
    else:
        shutil.copy2(source, copy)


def _rewrite_script(source: Path, copy: Path) -> bool:
    """Has a Python script start the Python beside its copy. False for any other program."""
    with source.open("rb") as script:
        start = script.read(4096)
        if not (shebang := _SHEBANG(start)):
            return False
        body = start[shebang.end() :] + script.read()
    python = os.fspath(copy.with_name("python"))
    line = f"#!{python}\n"
    if len(line) > _LONGEST_SHEBANG or " " in line:
        line = f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n"
    copy.write_bytes(os.fsencode(line) + body)
    copy.chmod(0o755)
    return True
