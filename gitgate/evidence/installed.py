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


def note(repo: Repo, distributions: Sequence[str]) -> dict[str, str]:
    """The state that a run with these distributions' folders depends on."""
    if not distributions or repo.is_read_only:
        return {}
    version = digest(distributions)
    if not (file := _file(repo, version)).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode("\0".join(distributions)))
    return {KEY: version}


def first_gone(repo: Repo, depends: Mapping[str, str]) -> str:
    """A distribution of a run's that has since been removed or replaced; "" if there is none."""
    if (version := depends.get(KEY, "")).isalnum():
        with suppress(FileNotFoundError):
            paths = os.fsdecode(_file(repo, version).read_bytes()).split("\0")
            return next((Path(path).stem for path in paths if not os.path.exists(path)), "")
    return ""
