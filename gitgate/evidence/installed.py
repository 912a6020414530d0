"""Binds a run to the packages that it used from an environment outside the repository.

The claim holds only a digest. The paths stay in this clone, as they mean nothing elsewhere.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gitgate.git.repo import Repo
from gitgate.languages.core.facts import digest

KEY = "installed:python"


def _file(repo: Repo, version: str) -> Path:
    return repo.audit_dir / "installed" / version


def note(repo: Repo, folders: Sequence[str]) -> dict[str, str]:
    """The state that a run with these distributions' folders depends on."""
    if not folders or repo.is_read_only:
        return {}
    version = digest(folders)
    if not (file := _file(repo, version)).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode("\0".join(folders)))
    return {KEY: version}


def distributions(repo: Repo, depends: Mapping[str, str]) -> list[str]:
    """The folders of those that a run used, if this clone knows them."""
    if (version := depends.get(KEY, "")).isalnum():
        with suppress(FileNotFoundError):
            return os.fsdecode(_file(repo, version).read_bytes()).split("\0")
    return []


def first_gone(repo: Repo, depends: Mapping[str, str]) -> str:
    """A distribution of a run's that has since been removed or replaced; "" if there is none."""
    paths = distributions(repo, depends)
    return next((Path(path).stem for path in paths if not os.path.exists(path)), "")
