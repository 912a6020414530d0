"""Whether gitgate's job, and the project's others, can block a merge request on GitLab."""

import re
from collections.abc import Iterator

from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.integrations.hookproof import Check
from gitgate.integrations.managers import script_text


def gitlab_checks(repo: Repo) -> Iterator[Check]:
    """Of a branch's pipeline and its merge request's, only the second blocks a merge."""
    text = script_text(repo.folder / ".gitlab-ci.yml")
    blocks = dict(re.findall(r"(?m)^([^\s#][^\n]*):.*\n((?:[ \t#].*\n?|\n)*)", text))
    rule = re.compile(r"(?m)^[^#\n]*(if:.*merge_request|\bmerge_requests\b)", re.IGNORECASE)
    with_rules = {name for name, body in blocks.items() if rule.search(body)}
    if "gitgate" not in blocks or "workflow" in with_rules or not with_rules:
        return
    if with_rules == {"gitgate"} and any(
        "script:" in blocks[n] for n in blocks.keys() - with_rules
    ):
        message = (
            "in .gitlab-ci.yml only gitgate runs for merge requests, so no other job blocks one"
        )
        raise UsageError(message, "take the job's rules out")
    if "gitgate" not in with_rules and "extends:" not in blocks["gitgate"]:
        message = "in .gitlab-ci.yml gitgate does not run for merge requests, so it blocks none"
        raise UsageError(message, "give it the rules of the jobs that do")
    yield Check("ci", "ok", "gitgate runs in the pipeline that blocks a merge request")
