"""Builds the commit to land, on objects alone. It holds the judged tree, on top of the target."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from gitgate.candidate.resolve import Situation
from gitgate.errors import UsageError
from gitgate.git.keeping import adopt_tree
from gitgate.git.merge import merge_trees
from gitgate.git.repo import Repo, reason

_AUTHOR = re.compile(rb"^author (\S.*) <(.*)> (\d+ [-+]\d{4})$", re.MULTILINE).search
_ENCODING = re.compile(rb"^encoding (.+)$", re.MULTILINE).search


class Draft(NamedTuple):
    """A commit that lacks only its parents and its committer."""

    tree: str
    message: bytes
    author: Sequence[bytes] = ()  # name, address and date; the user's if empty
    encoding: bytes = b"UTF-8"


class Plan(NamedTuple):
    method: str
    drafts: Sequence[Draft] = ()


def plan(situation: Situation) -> Plan:
    candidate, target = situation.candidate, situation.target
    if candidate.work.merge_base == target.sha:
        return Plan("fast-forward")
    drafts = _replayed(situation)
    if drafts and drafts[-1].tree == situation.merge.tree:
        return Plan("replay", drafts)
    branch = candidate.ref.removeprefix("refs/heads/")
    name = f"branch '{branch}'" if branch != candidate.ref else f"commit {candidate.work.head[:7]}"
    message = os.fsencode(f"Merge {name} into {target.branch}\n")
    return Plan("merge", [Draft(situation.merge.tree, message)])


def _replayed(situation: Situation) -> list[Draft]:
    """The patch's commits on the target; none if they cannot be replayed one by one."""
    repo, onto = situation.repo, situation.target.sha
    span = f"{onto}..{situation.candidate.work.head}"
    rows = [row.split() for row in repo.git("rev-list", "--reverse", "--parents", span).split("\n")]
    if any(len(row) != 2 for row in rows):
        return []
    drafts, tree = [], repo.tree(onto)
    for commit, parent in rows:
        header, _, message = repo.output("cat-file", "commit", commit).partition(b"\n\n")
        before, after = repo.tree(parent), repo.tree(commit)
        merged = merge_trees(repo, before, tree, after) if rows[1:] else situation.merge
        author, encoding = _AUTHOR(header), _ENCODING(header)
        if merged.conflicts or not author:
            return []
        is_there_already = merged.tree == tree and before != after
        if not is_there_already or b"Gitgate-Ack:" in message:
            tree = merged.tree
            drafts.append(
                Draft(tree, message, author.groups(), encoding[1] if encoding else b"UTF-8")
            )
    return drafts


def build(situation: Situation, steps: Plan, trailers: Sequence[str]) -> str:
    """`trailers` go into the last message, if there are new commits."""
    repo, head, tip = situation.repo, situation.candidate.work.head, situation.target.sha
    if not steps.drafts:
        return head
    *earlier, last = steps.drafts
    for draft in (*earlier, last._replace(message=_with_trailers(repo, last.message, trailers))):
        adopt_tree(repo, draft.tree, tip, head)
        tip = _commit(repo.plain, draft, [tip, head] if steps.method == "merge" else [tip])
    return tip


def _with_trailers(repo: Repo, message: bytes, trailers: Sequence[str]) -> bytes:
    if not trailers:
        return message
    flags = ("--no-divider", "--where=end", "--if-exists=addIfDifferent", "--if-missing=add")
    added = (f"--trailer={line}" for line in trailers)
    return repo.output("interpret-trailers", *flags, *added, stdin=message.rstrip(b"\n") + b"\n")


def _commit(repo: Repo, draft: Draft, parents: list[str]) -> str:
    env = {}
    if draft.author:
        name, address, date = map(os.fsdecode, draft.author)
        env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address, "GIT_AUTHOR_DATE": f"@{date}"}
    signing = ["-S"] if repo.is_enabled("commit.gpgsign") else []
    links = [word for parent in parents for word in ("-p", parent)]
    setting = ("-c", f"i18n.commitEncoding={os.fsdecode(draft.encoding)}")
    command = (*setting, "commit-tree", *signing, *links, draft.tree)
    done = repo.attempt(*command, stdin=draft.message, env=env)
    if done.returncode:
        hint = "see that git commit works here (identity, signing key, disk), then gitgate land"
        raise UsageError(f"cannot make the commit to land: {reason(done.stderr)}", hint)
    return done.stdout.decode().strip()
