"""Puts a verifier's packages into the checkout, by the cheapest way that gives the right ones.

In order: those that the slot has kept, a copy of the user's, and `setup`.
"""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gitgate.claims.manifests import inside
from gitgate.claims.policy import Verifier
from gitgate.errors import UnknownStateError
from gitgate.languages.core.facts import digest
from gitgate.languages.roles import pins_packages
from gitgate.runner.checkout import Checkout
from gitgate.runner.packages.installs import Install, inputs_digest, installs_for, installs_in
from gitgate.runner.packages.node import NodeLoan
from gitgate.runner.packages.python import PythonLoan
from gitgate.runner.packages.setup import Setup, Shell
from gitgate.runner.packages.venvs import Environment, installed_in
from gitgate.runner.pool import delete
from gitgate.runner.shelf import Shelf

_HOLDS_PACKAGES = re.compile(
    r"(^|/)(node_modules|\.(bundle|pixi|yarn|pnp\..*|pdm-python)|__pypackages__"
    r"|[^/]*\.egg-info|_*version_*\.py|\.husky/_)(/|$)"
).search
_VENDORED = re.compile(r"(.*?)/?(vendor|deps)(/.*)?").fullmatch  # beside one of these manifests
_VENDORING = ("Gemfile", "composer.json", "go.mod", "mix.exs")


@dataclass(frozen=True)
class Place:
    """Where packages are wanted."""

    checkout: Checkout
    env: Mapping[str, str]
    shell: Shell  # runs a command of the user's there
    earlier: Sequence[str]  # the trees that led to this one: the base first, the target last


class _Set(Struct):
    """What is known of one set of packages."""

    venv: str = ""  # the virtual environment that leads the `PATH`
    is_borrowed: bool = False
    rests_on: list[str] = []  # the user's distributions that it links to
    by_products: list[str] = []  # what else `setup` left, which may have been made from source
    tree: str = ""  # the only one that it is good for, if it holds a copy of the project
    paths: list[str] = []  # where it lies in the checkout
    entries: dict[str, list[str]] = {}  # what each `node_modules` held before any test ran
    distributions: list[str] = []  # and what the virtual environment did


def provide(name: str, verifier: Verifier, place: Place) -> Iterator["Packages"]:
    """What `setup` installs, and then whatever else the command takes the user to have."""
    line = "; ".join(filter(None, (verifier.build, verifier.command)))
    implied = installs_for(line, place.checkout)
    if verifier.setup:
        own = Packages(name, verifier, installs_in(verifier.setup), implied, place)
        own.provide()
        yield own
        implied = [one for one in implied if one.is_sure and not own.covers(one)]
    if implied:
        others = Packages(name, replace(verifier, setup=None), implied, implied, place)
        others.provide()
        yield others


class Packages:
    """One set. `installs` is None for a `setup` that no copy of the user's can stand in for."""

    def __init__(
        self,
        name: str,
        verifier: Verifier,
        installs: list[Install] | None,
        implied: list[Install],
        place: Place,
    ) -> None:
        self._name, self._verifier, self._installs = name, verifier, installs
        self._checkout = checkout = place.checkout
        self._env, self._shell = place.env, place.shell
        self._shelf = Shelf(checkout.slot.shelf, checkout.root, _Set)
        self._node = [NodeLoan(i, checkout, place.env) for i in installs or implied if i.is_node]
        self._python = [
            PythonLoan(install, verifier, checkout, place.env, place.earlier)
            for install in installs or implied
            if not install.is_node
        ]
        # Installed packages suit one interpreter, and the user may have changed theirs.
        node = shutil.which("node", path=place.env["PATH"]) if self._node else None
        interpreters = [os.path.realpath(node or "/"), *(one.interpreter() for one in self._python)]
        self._own_key = digest([inputs_digest(verifier, installs, checkout), *interpreters])
        spare = self._shelf.place(self._own_key) / "venv"
        self._setup = Setup(verifier.setup or "", checkout, spare)
        self._key, self._set = "", _Set()

    @property
    def rests_on(self) -> list[str]:
        return self._set.rests_on

    def covers(self, install: Install) -> bool:
        if self._installs:
            return any(own.is_node == install.is_node for own in self._installs)
        return bool(self._set.paths if install.is_node else self._set.venv)

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, leading to these packages."""
        more = {"UV_NO_SYNC": "1"} if self._set.is_borrowed else {}  # It would need the network.
        if venv := self._set.venv:
            more |= {"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin{os.pathsep}{env['PATH']}"}
        return {**env, **more}

    def provide(self) -> None:
        if self._verifier.setup and self._restore(self._own_key):
            return
        reason = self._borrow() if self._installs else ""
        if self._key:
            return
        if not self._verifier.setup:
            message = f"{self._name} could not run: {reason}"
            hint = f"install what the merged tree asks for, or have a setup of {self._name} do so"
            raise UnknownStateError(message, hint)
        self._set_up(reason)

    def put_away(self) -> None:
        """Shelves the packages as they were installed, if the run has left them so."""
        root, found = self._checkout.root, self._set
        is_whole = all(os.path.lexists(root / path) for path in found.paths)
        if is_whole and _distributions(found.venv) == found.distributions:
            for folder, names in found.entries.items():  # What tools cache there may go stale.
                for name in set(os.listdir(root / folder)) - set(names):
                    delete(root / folder / name)
            self._shelf.put(self._key, found.paths, found)

    def _folders(self) -> list[str]:
        return list(filter(self._holds_packages, self._checkout.outputs()))

    def _holds_packages(self, path: str) -> bool:
        if vendored := _VENDORED(path):
            return any(inside(vendored[1], name) in self._checkout.files for name in _VENDORING)
        return bool(_HOLDS_PACKAGES(path)) or pins_packages(path) or self._is_venv(path)

    def _is_venv(self, path: str) -> bool:
        return os.path.exists(self._checkout.root / path / "pyvenv.cfg")

    def _adopt(self, key: str, found: _Set) -> None:
        root, found.paths = self._checkout.root, self._folders()
        modules = (path for path in found.paths if posixpath.basename(path) == "node_modules")
        found.entries = {path: os.listdir(root / path) for path in modules}
        found.distributions = _distributions(found.venv)
        self._use(key, found)

    def _use(self, key: str, found: _Set) -> None:
        self._key, self._set = key, found
        self._checkout.held.update([*found.paths, *self._checkout.outputs()])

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
        self._use(key, found)
        return True

    def _remake(self) -> bool:
        """Makes again, from this tree's source, what an install makes beside the packages."""

        def is_whole() -> bool:
            return all(os.path.lexists(self._checkout.root / p) for p in self._set.by_products)

        scripts = [script for loan in self._node for script in loan.install_scripts()]
        if any(self._shell(script, self.variables(self._env)) != 0 for script in scripts):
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
        checkout = self._checkout
        delete(self._shelf.place(self._own_key))
        if (code := self._run_setup()) != 0:
            ending = "timed out" if code is None else f"failed with exit code {code}"
            hint = f"see that `{self._verifier.setup}` works in a fresh clone"
            hint += f"; with no network, first install it yourself ({reason})" if reason else ""
            raise UnknownStateError(f"{self._name} could not run: its setup {ending}", hint)
        folders = self._folders()
        found = _Set(by_products=sorted(set(checkout.outputs()) - set(folders)))
        if venv := self._setup.venv([checkout.root / p for p in folders if self._is_venv(p)]):
            found.venv = os.fspath(venv)
            if wrong := next((loan.wrong_python(venv) for loan in self._python), ""):
                hint = "install that version, and make your virtual environment with it"
                raise UnknownStateError(f"{self._name} could not run: its setup {wrong}", hint)
            installed = installed_in(venv.glob("lib/*/site-packages")).values()
            copies = (one.source for one in installed if not one.is_editable)
            if any(source and source.is_relative_to(checkout.root) for source in copies):
                found.tree, found.by_products = checkout.tree, []
        self._adopt(self._own_key, found)

    def _run_setup(self) -> int | None:
        own = next((donor for loan in self._python for donor in loan.donors()), None)
        return self._setup.run(self._shell, self._env, own)


def _distributions(venv: str) -> list[str]:
    return sorted(i.name for i in Path(venv).glob("lib/*/site-packages/*-info")) if venv else []
