"""Binds a run to the packages that it used from an environment outside the repository.

The claim holds only a digest. The paths stay in this clone, as they mean nothing elsewhere.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gitgate.git.private import SPOOL, existing_dirs
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import digest

KEY = "installed:python"


def _folder(repo: Repo) -> Path:
    return repo.private_objects.with_name(SPOOL) if repo.is_read_only else repo.audit_dir


def note(repo: Repo, folders: Sequence[str]) -> dict[str, str]:
    """The state that a run with these distributions' folders depends on."""
    if not folders:
        return {}
    version = digest(folders)
    if not (file := _folder(repo) / "installed" / version).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode("\0".join(folders)))
    return {KEY: version}


def distributions(repo: Repo, depends: Mapping[str, str]) -> list[str]:
    """The folders of those that a run used, if this clone knows them."""
    if (version := depends.get(KEY, "")).isalnum():
        for folder in (repo.audit_dir, *(own / SPOOL for own in existing_dirs(repo.common_dir))):
            with suppress(FileNotFoundError):
                return os.fsdecode((folder / "installed" / version).read_bytes()).split("\0")
    return []


def first_gone(repo: Repo, depends: Mapping[str, str]) -> str:
    """A distribution of a run's that has since been removed or replaced; "" if there is none."""
    paths = distributions(repo, depends)
    return next((Path(path).stem for path in paths if not os.path.exists(path)), "")
