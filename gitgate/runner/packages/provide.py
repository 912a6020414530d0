"""Puts a verifier's packages into the checkout, by the cheapest way that gives the right ones.

In order: those that the slot has kept, a copy of the user's, and `setup`.
"""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

from msgspec import Struct

from gitgate.claims.policy import Verifier
from gitgate.errors import UnknownStateError
from gitgate.languages.facts import digest
from gitgate.languages.roles import pins_packages
from gitgate.runner.checkout import Checkout
from gitgate.runner.packages.installs import Install, inputs_digest, installs_for, installs_in
from gitgate.runner.packages.node import NodeLoan
from gitgate.runner.packages.python import PythonLoan
from gitgate.runner.packages.venvs import Environment, installed_in
from gitgate.runner.pool import delete
from gitgate.runner.shelf import Shelf
from gitgate.runner.steps import inside, steps_of

Shell = Callable[[str, Mapping[str, str]], int | None]
_HOLDS_PACKAGES = re.compile(
    r"(^|/)(node_modules|vendor|deps|\.(venv|bundle|pixi|yarn|pnp\..*|pdm-python)|__pypackages__"
    r"|[^/]*\.egg-info|_*version_*\.py|\.husky/_)(/|$)"
).search


class _Set(Struct):
    """What is known of one set of packages."""

    venv: str = ""  # the virtual environment that leads the `PATH`
    is_borrowed: bool = False
    rests_on: list[str] = []  # the user's distributions that it links to
    by_products: list[str] = []  # what else `setup` left, which may have been made from source
    tree: str = ""  # the only one that it is good for, if it holds a copy of the project
    entries: dict[str, list[str]] = {}  # what each `node_modules` held before any test ran


class Packages:
    """`shell` runs a command of the user's, and `earlier` are the trees that led to this one."""

    def __init__(
        self,
        name: str,
        verifier: Verifier,
        checkout: Checkout,
        env: Mapping[str, str],
        shell: Shell,
        earlier: Sequence[str],
    ) -> None:
        self._name, self._verifier, self._checkout = name, verifier, checkout
        self._env, self._shell = env, shell
        self._shelf = Shelf(checkout.slot.shelf, checkout.root, _Set)
        line = "; ".join(filter(None, (verifier.build, verifier.command)))
        implied = installs_for(line, checkout)
        installs = installs_in(verifier.setup) if verifier.setup else implied
        self._can_borrow = installs is not None
        # A `setup` for one language leaves another's to the user.
        covered = {install.is_node for install in installs or ()}
        others = (i for i in implied if i.is_sure and i.is_node not in covered)
        self._installs: list[Install] = [*installs, *others] if installs else implied
        self._node = [NodeLoan(i, checkout, env) for i in self._installs if i.is_node]
        self._python = [
            PythonLoan(i, verifier, checkout, env, earlier) for i in self._installs if not i.is_node
        ]
        # Installed packages suit one interpreter, and the user may have changed theirs.
        node = shutil.which("node", path=env["PATH"]) if self._node else None
        interpreters = [os.path.realpath(node or "/"), *(one.interpreter for one in self._python)]
        inputs = inputs_digest(verifier, self._installs if self._can_borrow else None, checkout)
        self._own_key = digest([inputs, *interpreters])
        self._key, self._set = "", _Set()

    @property
    def rests_on(self) -> list[str]:
        return self._set.rests_on

    def variables(self) -> dict[str, str]:
        env = {"UV_NO_SYNC": "1"} if self._set.is_borrowed else {}  # It would need the network.
        if venv := self._set.venv:
            env |= {"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin{os.pathsep}{self._env['PATH']}"}
        return env

    def provide(self) -> None:
        if self._verifier.setup and self._restore(self._own_key):
            return
        reason = self._borrow() if self._can_borrow else ""
        if self._key:
            return
        if not self._verifier.setup:
            message = f"{self._name} could not run: {reason}"
            hint = f"install what the merged tree asks for, or give {self._name} a setup command"
            raise UnknownStateError(message, hint)
        self._set_up(reason)

    def put_away(self) -> None:
        """Shelves the packages, less what tools have cached among them, which may go stale."""
        if self._key:
            for folder, names in self._set.entries.items():
                modules = self._checkout.root / folder
                for name in set(os.listdir(modules) if modules.is_dir() else ()) - set(names):
                    delete(modules / name)
            self._shelf.put(self._key, self._folders(), self._set)
            self._key = ""

    def _folders(self) -> list[str]:
        root = self._checkout.root
        return [
            path
            for path in self._checkout.outputs()
            if _HOLDS_PACKAGES(path) or pins_packages(path) or (root / path / "pyvenv.cfg").exists()
        ]

    def _adopt(self, key: str, found: _Set) -> None:
        root = self._checkout.root
        modules = (path for path in self._folders() if path.endswith("node_modules"))
        found.entries = {path: os.listdir(root / path) for path in modules}
        self._key, self._set = key, found

    def _restore(self, key: str) -> bool:
        found = self._shelf.label(key)
        if not found or found.tree not in ("", self._checkout.tree):
            return False
        self._shelf.take(key)
        self._set = found
        if (found.venv and not os.path.exists(f"{found.venv}/bin/python")) or not self._remake():
            self._checkout.sweep()
            self._set = _Set()
            return False
        self._key = key
        return True

    def _remake(self) -> bool:
        """Makes again, from this tree's source, what an install makes beside the packages."""

        def is_whole() -> bool:
            return all(os.path.lexists(self._checkout.root / p) for p in self._set.by_products)

        env = {**self._env, **self.variables()}
        scripts = [script for loan in self._node for script in loan.install_scripts()]
        if any(self._shell(script, env) != 0 for script in scripts):
            if self._verifier.setup:
                return False
            message = f"{self._name} could not run: an install script of the project failed"
            raise UnknownStateError(message, "mend it; its output is above")
        return is_whole() or (self._run_setup() == 0 and is_whole())

    def _borrow(self) -> str:
        """Returns why the user's packages will not do, or ""."""
        chosen, reason = None, ""
        for donors in self._choices():
            identities = (p.identity(d) for p, d in zip(self._python, donors, strict=False))
            key = digest([self._own_key, "borrowed", *(part for one in identities for part in one)])
            if self._restore(key):
                return ""
            mismatches = (p.mismatch(d) for p, d in zip(self._python, donors, strict=False))
            if not (mismatch := next(filter(None, mismatches), "")):
                chosen = donors
                break
            reason = reason or mismatch
        if chosen is None:
            return reason or "no Python environment was found"
        if reason := next(filter(None, (loan.borrow() for loan in self._node)), ""):
            self._checkout.sweep()
            return reason
        self._set = found = _Set(is_borrowed=bool(chosen))
        delete(self._shelf.place(key))
        for number, (loan, donor) in enumerate(zip(self._python, chosen, strict=False)):
            venv, rests_on = loan.borrow(donor, self._shelf.place(key) / f"venv{number}")
            found.venv = found.venv or os.fspath(venv)
            found.rests_on += rests_on
        if not self._remake():
            self._checkout.sweep()
            return "an install script of the project failed on a copy of your packages"
        self._adopt(key, found)
        return ""

    def _choices(self) -> Iterator[tuple[Environment, ...]]:
        """An environment for each Python install. Looking at one takes a process, so lazily."""
        if not self._python:
            yield ()
            return
        first, *others = self._python
        has_any = False
        for donor in first.donors():
            has_any = True
            yield from ((donor, *rest) for rest in product(*(o.donors() for o in others)))
        if not has_any and not self._verifier.setup:  # The command itself will say what it lacks.
            yield ()

    def _set_up(self, reason: str) -> None:
        checkout, verifier = self._checkout, self._verifier
        if (code := self._run_setup()) != 0:
            ending = "timed out" if code is None else f"failed with exit code {code}"
            message = f"{self._name} could not run: its setup {ending}"
            install = f"; with no network, first install it yourself ({reason})" if reason else ""
            raise UnknownStateError(
                message, f"see that `{verifier.setup}` works in a fresh clone{install}"
            )
        folders = self._folders()
        venvs = [checkout.root / p for p in folders if (checkout.root / p / "pyvenv.cfg").exists()]
        found = _Set(by_products=sorted(set(checkout.outputs()) - set(folders)))
        found.venv = os.fspath(min(venvs, key=lambda v: v != self._venv, default=self._venv))
        sites = [site for venv in venvs for site in venv.glob("lib/*/site-packages")]
        copies = (one.source for one in installed_in(sites).values() if not one.is_editable)
        if any(source and source.is_relative_to(checkout.root) for source in copies):
            found.tree, found.by_products = checkout.tree, []
        found.venv = found.venv if os.path.exists(f"{found.venv}/bin/python") else ""
        self._adopt(self._own_key, found)

    @property
    def _venv(self) -> Path:
        """Where `setup` is to install Python's packages."""
        steps = steps_of(self._verifier.setup or "")
        return self._checkout.root / inside(steps[0].folder if steps else "", ".venv")

    def _run_setup(self) -> int | None:
        setup, folders = self._verifier.setup or "", [self._venv / "bin"]
        # The user's choice of Python, which the one on the `PATH` need not be.
        for donor in (d for loan in self._python[:1] for d in islice(loan.donors(), 1)):
            delete(shims := self._checkout.slot.shelf.with_name("python"))
            shims.mkdir()
            for name in ("python", "python3"):
                (shims / name).write_text(f'#!/bin/sh\nexec {shlex.quote(donor.base)} "$@"\n')
                (shims / name).chmod(0o755)
            folders.append(shims)
        env = {**self._env, "PATH": os.pathsep.join([*map(str, folders), self._env["PATH"]])}
        env.pop("CONDA_PREFIX", None)
        if re.search(r"\bpip[\d.]* install", setup) and not re.search(r"venv |virtualenv", setup):
            # Otherwise it would install into the user's own environment.
            setup = f"python3 -m venv {shlex.quote(os.fspath(self._venv))} && {setup}"
        return self._shell(setup, env)
