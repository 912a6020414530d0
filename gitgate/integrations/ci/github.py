"""What gitgate asks of GitHub's API: pull requests, the runs that they saved, and statuses."""

import json
import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gitgate.errors import UnknownStateError, UsageError
from gitgate.integrations.ci.http import bundle_in, fetch

CONTEXT = "gitgate"  # A status of the required check's name blocks as that does.
_PAGES = 10  # of a hundred artifacts, newest first
_BETWEEN_WRITES = 0.8  # seconds; GitHub takes 80 a minute
_OPEN_PULLS = """
query($owner: String!, $name: String!, $context: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: OPEN, first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        number baseRefName headRefName headRefOid isCrossRepository
        headRepository { databaseId }
        commits(last: 1) { nodes { commit { status { context(name: $context) { state } } } } }
      }
    }
  }
}
"""


class Pull(NamedTuple):
    number: int
    base: str
    branch: str
    head: str
    repository: int | None  # the id of the one that holds its branch, unless that is deleted
    is_fork: bool
    is_marked: bool = False


class GitHub:
    """The repository that the job runs in. If it `waits`, no rate limit makes a request fail."""

    def __init__(self, *, waits: bool) -> None:
        env = os.environ
        if not (env.get("GITHUB_TOKEN") and env.get("GITHUB_API_URL")):
            raise UsageError("this needs a job on GitHub, and GITHUB_TOKEN", "use gitgate's action")
        self._secrets, self._waits = {"Authorization": f"Bearer {env['GITHUB_TOKEN']}"}, waits
        self._url = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}"
        self._artifacts, self._next_write = cache(self._page_of_artifacts), 0.0

    def _ask(self, url: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        return json.loads(fetch(url, self._secrets, data, waits=self._waits))

    def pull(self, number: str) -> Pull:
        said = self._ask(f"{self._url}/pulls/{number}")
        head, base = said["head"], said["base"]
        source = (head["repo"] or {}).get("id")
        is_fork = source != base["repo"]["id"]
        return Pull(int(number), base["ref"], head["ref"], head["sha"], source, is_fork)

    def open_pulls(self) -> Iterator[Pull]:
        """With their marks. The REST API would take a request for each."""
        owner, name = os.environ["GITHUB_REPOSITORY"].split("/")
        variables = {"owner": owner, "name": name, "context": CONTEXT}
        while True:
            question = {"query": _OPEN_PULLS, "variables": variables}
            said = self._ask(os.environ["GITHUB_GRAPHQL_URL"], question)
            if said.get("errors"):
                message = f"GitHub did not list the pull requests: {said['errors'][0]['message']}"
                raise UnknownStateError(message, "the next run of this workflow tries again")
            page = said["data"]["repository"]["pullRequests"]
            yield from map(_pull_of, page["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    def bundle_of(self, pull: Pull, name: str, downloads: Path) -> bytes | None:
        """The runs that the pull request's head last saved, in an artifact of that name.

        Any workflow can use any name, but GitHub itself says whose commit it ran for.
        """
        wanted = pull.repository, pull.branch, pull.head
        for page in range(1, _PAGES + 1):
            for artifact in (listed := self._artifacts(name, page)):
                run = artifact.get("workflow_run") or {}
                made_by = tuple(map(run.get, ("head_repository_id", "head_branch", "head_sha")))
                if made_by == wanted and not artifact["expired"]:
                    return bundle_in(self._download(int(artifact["id"]), downloads))
            if len(listed) < 100:
                break
        return None

    def _page_of_artifacts(self, name: str, page: int) -> list[Any]:
        said = self._ask(f"{self._url}/actions/artifacts?name={name}&per_page=100&page={page}")
        return sorted(said["artifacts"], key=lambda artifact: -artifact["id"])

    def _download(self, number: int, folder: Path) -> bytes:
        """An artifact never changes, so each is asked for once."""
        if not (file := folder / f"{number}.zip").exists():
            url = f"{self._url}/actions/artifacts/{number}/zip"
            folder.mkdir(parents=True, exist_ok=True)
            file.write_bytes(fetch(url, self._secrets, waits=self._waits))
        file.touch()
        return file.read_bytes()

    def set_status(self, commit: str, state: str, description: str) -> None:
        time.sleep(max(self._next_write - time.monotonic(), 0))
        self._next_write = time.monotonic() + _BETWEEN_WRITES
        status = {"context": CONTEXT, "state": state, "description": description}
        self._ask(f"{self._url}/statuses/{commit}", status)


def _pull_of(node: dict[str, Any]) -> Pull:
    statuses = (last["commit"]["status"] or {} for last in node["commits"]["nodes"])
    return Pull(
        node["number"],
        node["baseRefName"],
        node["headRefName"],
        node["headRefOid"],
        (node["headRepository"] or {}).get("databaseId"),
        node["isCrossRepository"],
        any((status.get("context") or {}).get("state") == "PENDING" for status in statuses),
    )
