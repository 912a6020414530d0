"""`silent-revert`: commits of the target that the patch undoes without saying so."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.base_candidates import Work
from gitgate.candidate.revert_leads import Leads
from gitgate.drift.findings import Finding, label
from gitgate.git import diffs, history
from gitgate.git.diffs import Step
from gitgate.git.merge import merge_trees
from gitgate.git.repo import Repo
from gitgate.languages.core.facts import Kind
from gitgate.languages.core.interface import CONTENT, Node
from gitgate.languages.registry import language_of
from gitgate.trees import Entry

_TOLD = (Kind.FUNCTION, Kind.TYPE, Kind.VARIABLE, Kind.CONSTANT, Kind.EFFECT)
_Version = TypeVar("_Version")


def undone_steps(repo: Repo, work: Work, is_workspace: bool, leads: Leads) -> Iterator[Finding]:
    files, steps, suspects, whole = leads
    patch = _Patch(Snapshots(repo), work, files)
    undone: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for path in sorted({path for step in suspects for path in step.files} & patch.files.keys()):
        for step, names, is_whole in patch.undoes(path, [s for s in steps if path in s.files]):
            if is_whole or step.sha not in whole:
                undone[step.sha][path] = names
    for step in suspects:
        found = undone[step.sha]
        is_enough = found.keys() == step.files.keys() if step.sha in whole else found
        if is_enough and not _is_deliberate(repo, work, is_workspace, step):
            yield _finding(step, found)


class _Patch:
    def __init__(self, trees: Snapshots, work: Work, files: diffs.Files) -> None:
        self._repo, self._trees, self._work = trees.repo, trees, work
        self.files = files

    def undoes(self, path: str, steps: list[Step]) -> Iterator[tuple[Step, list[str], bool]]:
        """The steps that it undoes in a file, in which symbols, and whether wholly."""
        merged, now = self.files[path]
        befores = [step.files[path][0] for step in steps]
        old, new = self._symbols(path, merged), self._symbols(path, now)
        gone = {name: digest for name, digest in old.items() if name not in new}
        moved = {name for name, _ in gone.items() & self._added_elsewhere(path)} if gone else set()
        if not now and any(after == merged for _, after in self.files.values()):
            return  # renamed
        whole = [] if moved else _since_last(befores, now, steps)
        yield from ((step, [], True) for step in whole)
        partly: dict[str, list[str]] = defaultdict(list)
        for name in sorted({*old, *new} - moved):
            if old.get(name) != new.get(name) and len(whole) < len(steps):
                digests = [self._symbols(path, before).get(name) for before in befores]
                for step in _since_last(digests, new.get(name), steps):
                    before, after = (self._symbols(path, e).get(name) for e in step.files[path])
                    partly[step.sha] += [name] if before != after else []
        for step in steps[: len(steps) - len(whole)]:
            if not moved and self._inverts(path, step):
                yield step, partly[step.sha], True
            elif partly[step.sha]:
                yield step, partly[step.sha], False

    def _symbols(self, path: str, entry: Entry | None) -> dict[str, str]:
        if not (entry and entry.is_file and language_of(path)):
            return {}
        symbols = self._trees.facts.get(path, entry.oid).symbols
        return {name: symbol.digest for name, symbol in symbols.items() if symbol.kind in _TOLD}

    def _added_elsewhere(self, path: str) -> set[tuple[str, str]]:
        return {
            item
            for other, (before, after) in self.files.items()
            if other != path
            for item in self._symbols(other, after).items() - self._symbols(other, before).items()
        }

    def _inverts(self, path: str, step: Step) -> bool:
        """Whether none of a step's lines is left in a file, and nothing else is in their place."""
        entries = (*step.files[path], *self.files[path])
        if not all(entry and entry.is_file for entry in entries):
            return False
        texts = self._trees.blobs.read([entry.oid for entry in entries if entry])
        before, after, merged, now = (set(map(bytes.strip, t.splitlines())) - {b""} for t in texts)

        def lacks_it(lines: set[bytes]) -> bool:
            return lines.isdisjoint(after - before) and lines >= before - after

        if not lacks_it(now) or lacks_it(merged):
            return False
        trees = map(self._repo.tree, (f"{step.sha}^", self._work.tree, step.sha))
        return path not in merge_trees(self._repo, *trees).conflicts


def _since_last(befores: Sequence[_Version], now: _Version, steps: list[Step]) -> list[Step]:
    """The steps that were taken since something last was as the patch has it."""
    starts = [index for index, before in enumerate(befores) if before == now]
    return steps[starts[-1] :] if starts else []


def _is_deliberate(repo: Repo, work: Work, is_workspace: bool, step: Step) -> bool:
    """Whether a commit, or one in the making, says that it reverts the step or a part of it."""
    said = "\n".join(c.message for c in history.written(repo, f"{work.merge_base}..{work.head}"))
    named = re.findall(r"(?i)\breverts?\s+(?:commit\s+)?([0-9a-f]{7,64})\b", said)
    if is_workspace:
        named += filter(None, [repo.find_commit("REVERT_HEAD")])
    return any(
        commit.sha.startswith(tuple(named)) or _is_named_as_reverted(commit, said)
        for commit in history.written(repo, f"{step.sha}^..{step.sha}")
    )


def _is_named_as_reverted(commit: history.Written, said: str) -> bool:
    """By its subject, or by its pull request's title or number, which a squash keeps."""
    subject = " ".join(commit.message.partition("\n\n")[0].split("\n")).strip()
    titles = subject, re.sub(r" \(#\d+\)$", "", subject)
    numbers = re.findall(r"(?i)\breverts?\s+(?:merge request\s+)?[\w./-]*([#!]\d+)", said)
    return any(f'Revert "{title}"' in said for title in titles) or commit.pull_request in numbers


def _finding(step: Step, undone: dict[str, list[str]]) -> Finding:
    parts = [Node(path, name) for path, names in undone.items() for name in names or [CONTENT]]
    listed = list(dict.fromkeys(map(label, parts)))
    more = f" and {len(listed) - 3} more" if listed[3:] else ""
    return Finding(
        "silent-revert",
        f"this patch undoes what {step.sha[:7]} did to {', '.join(listed[:3])}{more}",
        next(iter(undone)),
        1,
        parts[0],
        tuple(part.path if part.name == CONTENT else str(part) for part in parts),
        versions=(step.sha,),
        commit=step.sha,
        commit_subject=step.subject,
    )
