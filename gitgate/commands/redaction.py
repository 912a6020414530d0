"""A report for other people's eyes: of an untracked file it gives the path, and nothing in it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec

from gitgate.candidate.resolve import Situation
from gitgate.claims.evaluate import Status
from gitgate.commands.report import Report
from gitgate.drift.findings import Finding, label
from gitgate.evidence.status import Evidence
from gitgate.git.workspace import added_paths, tracked_paths
from gitgate.languages.core.interface import CONTENT, Node


def untracked_in(situation: Situation) -> set[str]:
    """The paths of the candidate, and of the merged tree, whose files were never staged."""
    repo, work, merged = situation.repo, situation.candidate.work, situation.merge.tree
    if situation.candidate.commit == work.head:
        return set()
    # A merge moves a new file along with a folder that the target has renamed.
    moved = added_paths(repo, work.head, merged) & added_paths(repo, situation.target.sha, merged)
    return (added_paths(repo, work.head, work.tree) | moved) - tracked_paths(repo)


def redacted(report: Report) -> Report:
    if not (paths := untracked_in(report.situation)):
        return report
    hide = _Redactor(report.situation, paths)
    seen = report.observers
    return replace(
        report,
        findings=tuple(map(hide.finding, report.findings)),
        observers=seen and replace(seen, tests=hide.names(seen.tests)),
        evidence={name: hide.evidence(one) for name, one in report.evidence.items()},
        approvals=[
            replace(one, status=hide.status(one.status), second_look=hide.names(one.second_look))
            for one in report.approvals
        ],
    )


@dataclass(frozen=True)
class _Redacted(Finding):
    original_id: str = ""

    @property
    def id(self) -> str:
        return self.original_id


class _Redactor:
    def __init__(self, situation: Situation, paths: set[str]) -> None:
        self._paths = paths
        tree = situation.trees[situation.candidate.work.tree]
        self._labels = {  # A message can name a symbol that is nowhere else in its finding.
            label(Node(path, name)): path
            for path in sorted(paths.intersection(tree.sources))
            for name in tree.symbols(path)
        }

    def _file_of(self, name: str) -> str:
        """The untracked file that a path, a symbol or a test lies in; "" for any other."""
        ends = (*(found.start() for found in re.finditer("::", name)), len(name))
        return next((name[:end] for end in ends if name[:end] in self._paths), "")

    def names(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._file_of(name) or name for name in names))

    def finding(self, finding: Finding) -> Finding:
        if isinstance(finding, _Redacted):
            return finding
        quoted = (one.path for one in (finding.old, finding.new) if one)
        places = map(self._file_of, (finding.path, finding.cause.path, *finding.chain, *quoted))
        named = (
            path
            for word, path in self._labels.items()
            if word
            and word in finding.message
            and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", finding.message)
        )
        if not (path := next(filter(None, places), "") or next(named, "")):
            return finding
        hidden = replace(
            finding,
            message=f"details are left out, as {path} is untracked",
            cause=Node(path, CONTENT) if self._file_of(finding.cause.path) else finding.cause,
            chain=self.names(finding.chain),
            old=None,
            new=None,
        )
        return _Redacted(**vars(hidden), original_id=finding.id)

    def status(self, status: Status) -> Status:
        """A test's name has no sure end, so the reason stops at the first one."""
        ends = (status.reason.find(f"{path}::") + len(path) for path in self._in(status.reason))
        return replace(status, reason=status.reason[: min(ends, default=None)])

    def _in(self, text: str) -> list[str]:
        return [path for path in self._paths if f"{path}::" in text]

    def evidence(self, evidence: Evidence) -> Evidence:
        return replace(
            evidence,
            run=msgspec.structs.replace(evidence.run, failures=self.names(evidence.run.failures)),
            status=self.status(evidence.status),
            owed_tests=evidence.owed_tests and self.names(evidence.owed_tests),
            owed_command=None,
            settlement=None,
            flaky_tests=self.names(evidence.flaky_tests),
        )
