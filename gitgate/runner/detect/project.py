"""A worktree as detection sees it, and what detection proposes."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from gitgate.claims.manifests import listed, table
from gitgate.claims.policy import Verifier
from gitgate.trees import is_under

# Projects in such folders are samples, or somebody else's.
_ASIDE = re.compile(
    r"(^|/)([._][^/]*|docs?|examples?|samples?|demos?|(__)?fixtures?(__)?|testdata|tests?|templates?"
    r"|bench(marks?|es)?|vendor|third[-_]party|node_modules|playgrounds?)/"
).search


@dataclass(frozen=True)
class Proposal:
    purpose: str  # tests, types, lint, format or build
    language: str
    folder: str
    verifier: Verifier
    doubt: str = ""  # why it is written as a comment
    suggested_build: str = ""  # what CI runs first, which may be unsafe to run unread


class Project:
    def __init__(self, root: Path, files: list[str]) -> None:
        self.root, self.files = root, dict.fromkeys(files)
        self.ci_jobs = self._read_ci_jobs()

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        return file.read_bytes() if file.is_file() else None

    def text(self, *paths: str) -> str:
        return "\n".join((self.read(path) or b"").decode(errors="replace") for path in paths)

    def folders_with(self, *names: str) -> list[str]:
        paths = (path for path in self.files if posixpath.basename(path) in names)
        return sorted({posixpath.dirname(path) for path in paths if not _ASIDE(path)})

    def top_folders_with(self, *names: str) -> list[str]:
        folders = self.folders_with(*names)
        return [f for f in folders if not any(o != f and is_under(f, o) for o in folders)]

    def below(self, folder: str, pattern: str) -> Iterator[str]:
        """The files in a folder whose path from there fits a regular expression."""
        start = len(folder) + bool(folder)
        return (p for p in self.files if is_under(p, folder) and re.search(pattern, p[start:]))

    def _read_ci_jobs(self) -> list[list[str]]:
        """The lines that each job of GitHub Actions or GitLab CI runs, where they stand alone."""
        jobs = []
        for path in self.below("", r"^(\.github/workflows/[^/]*|\.gitlab-ci)\.ya?ml$"):
            try:
                document = yaml.safe_load(self.read(path) or b"")
            except (yaml.YAMLError, ValueError, RecursionError):
                continue
            for job in (table(document, "jobs") or table(document)).values():
                steps = [*listed(job, "steps"), *listed(job, "script")]
                scripts = (s if isinstance(s, str) else _script_of(table(s)) for s in steps)
                lines = (
                    line.strip() for s in scripts for line in s.replace("\\\n", "").split("\n")
                )
                jobs.append([line for line in lines if re.fullmatch(r"[^$`|;&<>#]+", line)])
        return jobs


def _script_of(step: dict[str, object]) -> str:
    is_binding = not step.get("continue-on-error") and not step.get("working-directory")
    return str(step.get("run", "")) if is_binding else ""


def within(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder)} && {command}" if folder else command
