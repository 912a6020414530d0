"""`check --branches`: many branches against one target, sharing what was parsed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import combinations

from gitgate import progress
from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.collisions import Collision, Collisions, Patch
from gitgate.candidate.deepening import ever_deeper
from gitgate.candidate.resolve import Request
from gitgate.candidate.target import Target, fetching_sparingly, find_target, may_deepen
from gitgate.commands.check import check
from gitgate.commands.report import OWED, REPLAN, Report
from gitgate.drift.migrations import history_of
from gitgate.errors import GateError, UnknownStateError, UsageError
from gitgate.git import history
from gitgate.git import remote as remotes
from gitgate.git.objects import changed_paths
from gitgate.git.repo import HEADS, Repo
from gitgate.languages.roles import is_prose

_OF_REQUESTS = ("refs/pull/", "refs/merge-requests/")
_MOST_PAIRS = 300
_WORST_FIRST = (REPLAN, UnknownStateError.exit_code, UsageError.exit_code, OWED, 0)


@dataclass(frozen=True)
class Survey:
    target: Target
    results: dict[str, Report | GateError]  # by branch
    collisions: list[Collision]  # They block nothing, since neither has landed.
    uncompared: int  # pairs

    @property
    def exit_code(self) -> int:
        return min((r.exit_code for r in self.results.values()), key=_WORST_FIRST.index, default=0)


@dataclass(frozen=True)
class _Branch:
    name: str  # as it is shown
    short: str  # as claims know it
    sha: str
    ref: str
    remote: str | None = None  # None for a ref of this clone


def survey(repo: Repo, patterns: Sequence[str], request: Request) -> Survey:
    is_online, target = request.action != "commit", request.target
    with remotes.asking_once():
        if not isinstance(target, Target):
            with fetching_sparingly(repo):
                target = find_target(repo, target, repo.head_or_empty(), online=is_online)
        remote = target.remote
        if not remote and any(_is_of_requests(pattern) for pattern in patterns):
            remote = remotes.default_remote(repo)
        branches = _matching(repo, patterns, target, remote if is_online else None)
        _fetch_together(repo, target, branches)
        trees, request = Snapshots(replace(repo)), replace(request, target=target)
        steps = progress.counted(branches, "branches")
        results = {branch.name: _judge(trees, branch, request) for branch in steps}
        patches = [Patch(n, r.situation) for n, r in results.items() if isinstance(r, Report)]
        return Survey(target, results, *_collisions(trees, target, patches))


def _collisions(
    trees: Snapshots, target: Target, patches: list[Patch]
) -> tuple[list[Collision], int]:
    """Between the branches that change one file or one history of migrations."""
    if not patches[1:]:
        return [], 0
    places = {patch.name: _places(trees.repo, patch) for patch in patches}
    pairs = [(a, b) for a, b in combinations(patches, 2) if places[a.name] & places[b.name]]
    # Copies of one branch, such as a pull request's head, have nothing between them.
    pairs = [(a, b) for a, b in pairs if a.situation.merge.tree != b.situation.merge.tree]
    compare = Collisions(trees, target.sha, patches[0].situation.policy, with_cones=False).between
    found, uncompared = [], len(pairs[_MOST_PAIRS:])
    for pair in progress.counted(pairs[:_MOST_PAIRS], "comparing pairs"):
        try:
            found.append(compare(*pair))
        except GateError:
            uncompared += 1
    return list(filter(None, found)), uncompared


def _places(repo: Repo, patch: Patch) -> set[str]:
    work = patch.situation.candidate.work
    paths = changed_paths(repo, repo.tree(work.merge_base), work.tree)
    return {history_of(path) or path for path in paths if not is_prose(path)}


def _is_of_requests(name: str) -> bool:
    return f"refs/{name.removeprefix('refs/')}".startswith(_OF_REQUESTS)


def _matching(
    repo: Repo, patterns: Sequence[str], target: Target, remote: str | None
) -> list[_Branch]:
    """A branch that is the same here and on the remote is judged once."""
    found: dict[str, _Branch] = {}
    for branch, spellings in _known(repo, remote):
        is_request = branch.ref.startswith(_OF_REQUESTS)
        fitting = [pattern for pattern in patterns if _is_of_requests(pattern) == is_request]
        name = next((s for s in spellings if any(fnmatchcase(s, p) for p in fitting)), None)
        if name is None or (branch.short == target.branch and not is_request):
            continue
        namesake = found.get(branch.short)
        if namesake and namesake.sha == branch.sha and not is_request:
            continue
        if name.removeprefix(HEADS) == branch.short and not namesake:
            branch = replace(branch, name=branch.short)
        found[branch.name] = branch
    return sorted(found.values(), key=lambda branch: branch.name)


def _known(repo: Repo, remote: str | None) -> Iterator[tuple[_Branch, list[str]]]:
    """Each branch with the names that a pattern can match, this clone's first."""
    listing = repo.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)")
    rows = [row.split(" ") for row in listing.split("\n") if row]
    theirs = remotes.refs(repo, remote) if remote else {}
    for sha, ref, symbolic in rows:
        if ref.startswith(HEADS) and not symbolic:
            short = ref.removeprefix(HEADS)
            yield _Branch(short, short, sha, ref), [short, ref]
    named = {sha: ref.removeprefix(HEADS) for ref, sha in theirs.items() if ref.startswith(HEADS)}
    for ref, sha in theirs.items():
        if ref.startswith(HEADS):
            name = f"{remote}/{(short := ref.removeprefix(HEADS))}"
            yield _Branch(name, short, sha, ref, remote), [short, ref, name, f"refs/remotes/{name}"]
        elif ref.startswith(_OF_REQUESTS):
            yield _Branch(ref, named.get(sha, ref), sha, ref, remote), [ref, ref[len("refs/") :]]
    for sha, ref, symbolic in rows:  # What was last fetched, of the remotes that were not asked.
        owner, _, short = (name := ref.removeprefix("refs/remotes/")).partition("/")
        if name != ref and owner != remote and not symbolic:
            yield _Branch(name, short, sha, ref), [*([] if remote else [short]), name, ref]
        elif ref.startswith(_OF_REQUESTS) and not remote:
            yield _Branch(ref, ref, sha, ref), [ref, ref[len("refs/") :]]


def _fetch_together(repo: Repo, target: Target, branches: list[_Branch]) -> None:
    """Only saves time: whatever fails here is tried again, and reported, for its own branch."""
    present = history.existing(repo, (branch.sha for branch in branches))
    missing = {b.sha: b.remote for b in branches if b.remote and b.sha not in present}
    with suppress(UnknownStateError):
        for remote in set(missing.values()):
            remotes.fetch(repo, remote, list(missing), 1 if may_deepen(repo) else None)
        if missing and may_deepen(repo):
            next(ever_deeper(repo, target, list(missing)), None)


def _judge(trees: Snapshots, branch: _Branch, request: Request) -> Report | GateError:
    try:
        if branch.remote:
            with fetching_sparingly(trees.repo):
                remotes.fetch_commit(trees.repo, branch.remote, branch.sha, branch.ref)
        head = branch.sha if branch.remote else branch.ref
        return check(trees.repo, replace(request, head=head, branch=branch.short), trees)
    except GateError as error:
        return error
    except Exception as error:  # One branch's content must not hide the verdicts of the others.
        return UnknownStateError(f"unexpected {error!r}", "check it alone, with --head")
