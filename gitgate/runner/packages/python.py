"""Borrows a Python environment of the user's, if it has what the tree asks for."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gitgate.claims.manifests import inside
from gitgate.claims.policy import Verifier, matcher
from gitgate.claims.steps import steps_of
from gitgate.git.objects import list_tree, read_file
from gitgate.runner.checkout import Checkout
from gitgate.runner.environment import relocation
from gitgate.runner.packages import projects
from gitgate.runner.packages.installs import Install
from gitgate.runner.packages.matching import Comparison, hand_edited
from gitgate.runner.packages.replica import replicate
from gitgate.runner.packages.requirements import Wanted, wanted_by
from gitgate.runner.packages.setup import SEEDS
from gitgate.runner.packages.venvs import (
    Environment,
    describe,
    is_version,
    pinned_python,
    python_on_path,
    venvs_in,
)
from gitgate.runner.process import output_of

_WAIT = 60.0
_LOCK_CHECKS = {
    "uv": "uv lock --check --offline",
    "poetry": "poetry check --lock",
    "pdm": "pdm lock --check",
    "pipenv": "pipenv verify",
}
_ASKS_FOR_ITS_ENVIRONMENT = {"poetry": "poetry env info --path", "pipenv": "pipenv --venv"}


class PythonLoan:
    """`earlier` are the trees that led to this one: the base first, the target last."""

    def __init__(
        self,
        install: Install,
        verifier: Verifier,
        checkout: Checkout,
        env: Mapping[str, str],
        earlier: Sequence[str],
    ) -> None:
        self._install, self._verifier, self._checkout = install, verifier, checkout
        self._env, self._earlier = env, earlier
        self._folder = checkout.root / install.folder
        self._donors: dict[str, Environment | None] = {}
        line = f"{verifier.build or ':'}; {verifier.command}"
        self._tools = sorted({canonicalize_name(step.tool[0]) for step in steps_of(line)})
        named = re.search(r"(?<![\w/.-])(?:\./)?([\w.-]*env[\w.-]*)/bin/", line)
        self._named = named[1] if named else ""  # where the command expects its environment
        self._wanted, self._pinned = cache(self._read_wanted), cache(self._read_pinned)
        self._once_required = cache(self._read_once_required)

    def donors(self) -> Iterator[Environment]:
        """The environments to try, the likeliest first."""
        for python in self._pythons():
            if python not in self._donors:
                self._donors[python] = describe(python, self._folder, self._env)
            if donor := self._donors[python]:
                yield donor

    def interpreter(self) -> str:
        """The user's choice of Python, as far as it shows without starting one."""
        folders = (root / self._install.folder for root in self._checkout.worktrees)
        pythons = (f"{venv}/bin/python" for folder in folders for venv in venvs_in(folder))
        return os.path.realpath(next(pythons, None) or python_on_path() or "/")

    def _pythons(self) -> Iterator[str]:
        folders = [root / self._install.folder for root in self._checkout.worktrees]
        for folder in folders:
            named = [folder / self._named] if self._named else []
            venvs = dict.fromkeys(v for v in (*named, *venvs_in(folder)) if v.is_dir())
            yield from (os.fspath(venv / "bin/python") for venv in venvs)
        question = _ASKS_FOR_ITS_ENVIRONMENT.get(self._install.manager)
        # It is slow to answer, so it is asked only in this worktree and the main one.
        for folder in filter(Path.is_dir, folders[:2]) if question else ():
            code, answer = output_of(str(question), folder, os.environ, _WAIT)
            yield from [] if code else [f"{os.fsdecode(answer.strip())}/bin/python"]
        if self._install.manager == "pip":
            yield from filter(None, [python_on_path()])
        elif active := os.environ.get("UV_PROJECT_ENVIRONMENT") or os.environ.get("VIRTUAL_ENV"):
            yield f"{active}/bin/python"

    def identity(self, donor: Environment) -> list[str]:
        """What a replica depends on, beside the tree's own lockfiles and manifests."""
        place = self.place(donor)
        dropped = () if self._verifier.setup else (str(r) for r in self._once_required())
        return [place or donor.prefix, *donor.listing(), *self._tools, *sorted(dropped)]

    def place(self, donor: Environment) -> str | None:
        """Where the replica goes in the tree; None for outside it, as the donor is."""
        prefix = Path(donor.prefix)
        is_inside = self._locate(prefix.parent) is not None and (prefix / "pyvenv.cfg").exists()
        name = ".venv" if self._install.manager != "pip" else prefix.name if is_inside else ""
        return inside(self._install.folder, self._named or name) if self._named or name else None

    def _locate(self, folder: Path) -> str | None:
        moved = Path(relocation(self._checkout)(os.fspath(folder)))
        is_ours = moved.is_relative_to(self._checkout.root)
        return inside("", os.path.relpath(moved, self._checkout.root)) if is_ours else None

    def _read_wanted(self) -> Wanted:
        install = self._install
        if install.manager == "uv":  # `uv run` installs the extras and groups that it is given.
            install = install._replace(words=(*install.words, *self._verifier.command.split()))
        return wanted_by(install, self._checkout.read, self._checkout.files)

    def _read_once_required(self) -> list[Requirement]:
        reads = (partial(read_file, self._checkout.repo, tree) for tree in self._earlier)
        wants = [wanted_by(self._install, read) for read in reads]
        return list({r for wanted in wants for r in (*wanted.required, *wanted.optional)})

    def _compare(self, donor: Environment) -> Comparison:
        return Comparison(donor, self._wanted(), self._checkout.read, self._locate)

    def mismatch(self, donor: Environment) -> str:
        """Why an environment is not what a fresh install would give; "" if it is."""
        found, is_replaceable = self._compare(donor), bool(self._verifier.setup)
        # Where a command may not need Python at all, only the project's own environment must fit.
        is_strict = self._install.is_sure or self.place(donor)
        reasons = [*found.differing, *(found.missing if is_strict else ())]
        # Nothing says which of these the tests need, but the likeliest environment shows it.
        likeliest = next(filter(None, self._donors.values()), donor)
        needed = self._wanted().alternatives.keys() & likeliest.installed.keys()
        reasons += (f"lacks {name}" for name in sorted(needed - donor.installed.keys()))
        unread = (path for path in self._wanted().unread if not self._user_has(path))
        reasons += filter(None, [self._wrong_version(donor)])
        reasons += self._own_differences(donor, found)
        reasons += (f"cannot be compared with {path}" for path in unread)
        if is_replaceable and not reasons:
            shown = (donor.installed[n] for n in found.reached.keys() & donor.installed.keys())
            edited = filter(None, map(hand_edited, shown) if self.place(donor) else ())
            reasons += (f"has an edited {path}" for path in edited)
        if not reasons and not self._is_lock_current():
            return f"the lockfile may be out of date (run {self._install.manager} lock, and commit)"
        return f"{donor.python} {reasons[0]}" if reasons else ""

    def _user_has(self, path: str) -> bool:
        """Whether the user's packages were installed for the same version of a file."""
        file, content = self._checkout.repo.folder / path, self._checkout.read(path)
        return (
            not self._verifier.setup and (file.read_bytes() if file.is_file() else None) == content
        )

    def wrong_python(self, venv: Path) -> str:
        """What is wrong with the Python of a new environment; "" if nothing is."""
        made = describe(f"{venv}/bin/python", self._folder, self._env) if self._pinned() else None
        return self._wrong_version(made) if made else ""

    def _wrong_version(self, environment: Environment) -> str:
        version = environment.markers["python_full_version"]
        wrong = f"has Python {version}, and .python-version asks for {self._pinned()}"
        return "" if is_version(version, self._pinned()) else wrong

    def _read_pinned(self) -> str:
        """The pinned Python, under uv or if the pin is new. Projects also test on others."""
        folder, repo = self._install.folder, self._checkout.repo
        pinned = pinned_python(self._checkout.read, folder)
        before = (pinned_python(partial(read_file, repo, tree), folder) for tree in self._earlier)
        is_obeyed = self._install.manager == "uv" and "UV_PYTHON" not in self._env
        return pinned if pinned and (is_obeyed or any(old != pinned for old in before)) else ""

    def _own_differences(self, donor: Environment, found: Comparison) -> Iterator[str]:
        checkout, wanted, is_exact = self._checkout, self._wanted(), bool(self._verifier.setup)
        read, files = checkout.read, checkout.files
        is_copied = matcher(self._verifier.copy)
        for name, folder in found.own.items():
            yield from projects.differences(donor.installed[name], read, folder, is_exact=is_exact)
            source = donor.installed[name].source if is_exact else None
            for path in projects.built_in_place(source) if source else ():
                if path not in files and not is_copied(path):
                    yield f"needs {path}, which its install builds"
        for name in sorted(wanted.editable) if is_exact else ():
            folder = wanted.projects[name]
            is_wanted = name in found.reached or folder == self._install.folder or not wanted.locked
            if (
                is_wanted
                and found.own.get(name) != folder
                and projects.needs_installing(read, files, folder, self._install.folder)
            ):
                yield f"lacks an editable install of {name}"
            for target in self._earlier[-1:]:
                before = partial(read_file, checkout.repo, target), list_tree(checkout.repo, target)
                if projects.build_of(*before, folder) != projects.build_of(read, files, folder):
                    yield f"cannot show that {name} still installs, now that its build has changed"

    def _is_lock_current(self) -> bool:
        check = _LOCK_CHECKS.get(self._install.manager)
        if not check or not self._wanted().lockfile or "--frozen" in self._install.words:
            return True
        return output_of(check, self._folder, self._env, _WAIT)[0] == 0

    def _hidden(self, donor: Environment) -> set[str]:
        """What the user has installed, and a fresh install would not have."""
        found = self._compare(donor)
        found.follow(Requirement(name) for name in self._tools if name in donor.installed)
        seeds = SEEDS if self._install.manager != "uv" else ()
        kept = {*found.reached, *found.own, *seeds, *self._wanted().alternatives}
        if (self._verifier.setup or self._wanted().locked) and not self._wanted().unread:
            return donor.installed.keys() - kept
        # Only the user knows what else the tests need. But not what the tree no longer asks for.
        found.follow(self._once_required())
        return (found.reached.keys() & donor.installed.keys()) - kept

    def borrow(self, donor: Environment, outside: Path) -> tuple[Path, list[str]]:
        """The replica, and the user's distributions that it goes on resting on."""
        place, hidden = self.place(donor), self._hidden(donor)
        target = self._checkout.root / place if place else outside
        replicate(donor, target, hidden, relocation(self._checkout), copies=bool(place))
        shown = (one for name, one in donor.installed.items() if name not in hidden)
        return target, [] if place else [os.fspath(one.info) for one in shown]
