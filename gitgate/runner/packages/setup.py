"""Runs a verifier's `setup` so that it installs for the checkout, never into the user's Python."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from gitgate.claims.manifests import inside
from gitgate.claims.steps import steps_of
from gitgate.runner.checkout import Checkout
from gitgate.runner.packages.installs import installs_in
from gitgate.runner.packages.venvs import Environment, installed_in, is_version, pinned_python

Shell = Callable[[str, Mapping[str, str]], int | None]
SEEDS = {"pip", "setuptools"}  # what `venv` installs by itself


class Setup:
    """`spare` is a folder for an environment that catches a `pip install` which names none."""

    def __init__(self, command: str, checkout: Checkout, spare: Path) -> None:
        self._command, self._checkout, self._spare = command, checkout, spare
        self._folder = next((step.folder for step in steps_of(command)), "")
        self._venv = checkout.root / inside(self._folder, ".venv")

    def run(self, shell: Shell, env: Mapping[str, str], own: Environment | None) -> int | None:
        """`own` is the user's environment, whose Python need not be the one on the `PATH`."""
        path = os.pathsep.join([f"{self._venv}/bin", f"{self._spare}/bin", env["PATH"]])
        variables = {k: v for k, v in env.items() if k != "CONDA_PREFIX"} | {"PATH": path}
        installs = installs_in(self._command)
        is_python = any(name.endswith(".py") for name in self._checkout.files)
        if installs:
            is_python = not all(install.is_node for install in installs)
        if is_python and (python := self._python(own, env)) and not self._spare.exists():
            # Making pip takes seconds, so it is left out where it is known not to be called.
            uses_pip = not installs or any(install.manager == "pip" for install in installs)
            flags = [] if uses_pip and not re.search(r"venv ", self._command) else ["--without-pip"]
            make = shlex.join([python, "-m", "venv", *flags, os.fspath(self._spare)])
            if (code := shell(make, env)) != 0:
                return code
        return shell(self._command, variables)

    def _python(self, own: Environment | None, env: Mapping[str, str]) -> str | None:
        pinned = pinned_python(self._checkout.read, self._folder)
        if own and is_version(own.markers["python_full_version"], pinned):
            return own.base
        names = (f"python{'.'.join(pinned.split('.')[:2])}", "python3")
        return next(filter(None, (shutil.which(name, path=env["PATH"]) for name in names)), None)

    def venv(self, made: list[Path]) -> Path | None:
        """The environment that it has installed into, of those that it `made` and the spare."""
        if made:
            return min(made, key=lambda venv: venv != self._venv)
        installed = installed_in(self._spare.glob("lib/*/site-packages"))
        return self._spare if installed.keys() - SEEDS else None
