"""`land`: judge, verify, and move the target only if it is still the commit that was judged."""

import os
import random
import shlex
import time
from dataclasses import dataclass, field, replace

from gitgate.candidate.resolve import Request, record_candidate, resolve
from gitgate.candidate.target import Target, find_target, refreshed
from gitgate.commands import integrate, landings, proposals
from gitgate.commands.audit import note_judgement
from gitgate.commands.check import report_on
from gitgate.commands.landings import Attempt
from gitgate.commands.report import Report
from gitgate.commands.trailers import missing_trailers
from gitgate.commands.verify import verify
from gitgate.errors import GateError, UnknownStateError, UsageError, disk_error
from gitgate.git import branch, history, workspace
from gitgate.git.damage import require_sound
from gitgate.git.objects import write_blob
from gitgate.git.push import Reply, push, swap
from gitgate.git.repo import Repo
from gitgate.languages.roles import Role, role_of
from gitgate.ledger.privacy import Untracked
from gitgate.ledger.retention import RECENT
from gitgate.ledger.store import Ledger
from gitgate.ledger.sync import sync
from gitgate.runner.run import Output
from gitgate.shapes import Outcome
from gitgate.wording import listed

ATTEMPTS = 32  # One is lost only to another landing, so this many agents all get through.
DONE = ("landed", "nothing")
_STUCK = 3  # pushes that meet a lock, with the target unmoved, before it counts as a refusal
_AGAIN = "gitgate land"
_SAFE_AGAIN = f"{_AGAIN}, which never lands a patch twice"


@dataclass
class Landing:
    """What is known so far, which is reported however the run ends."""

    outcome: str = "unknown"  # or landed, nothing, dry-run, conflict, failed, owed, refused
    report: Report | None = None
    attempt: Attempt | None = None  # the latest push, or the one that arrived
    method: str | None = None
    already: bool = False  # An earlier run landed it.
    branch_moved: bool = False  # The user's branch is at the landed commit.
    attempts: int = 0
    runs: list[Outcome] = field(default_factory=list)
    error: GateError | None = None
    replies: tuple[str, ...] = ()  # from the server or a hook
    notes: list[str] = field(default_factory=list)
    next: list[str] = field(default_factory=list)  # where the report's steps would not do
    advice: str = ""  # the same in a sentence, where work has to go by pull request

    @property
    def exit_code(self) -> int:
        if self.error:
            return self.error.exit_code
        return self.report.exit_code if self.report and self.outcome not in DONE else 0


def back_off(losses: int) -> None:
    time.sleep(random.uniform(0, min(0.1 * 2 ** min(losses, 10), 5)))


def land(repo: Repo, request: Request, output: Output, attempts: int, dry_run: bool) -> Landing:
    result = Landing()
    try:
        _Lander(repo, request, output, dry_run, result).run(attempts)
    except (GateError, OSError) as error:
        if result.outcome == "landed":
            result.notes.append(str(error))
        else:
            result.error = error if isinstance(error, GateError) else disk_error(error)
            result.outcome = "refused" if isinstance(error, UsageError) else "unknown"
    if not dry_run and result.outcome not in DONE:
        _record_outcome(result)
    return result


def _record_outcome(result: Landing) -> None:
    """Files the outcome. A ledger that cannot be written does not change what happened."""
    try:
        if result.report:
            landings.record(result.report, result.outcome, result.attempt)
    except (GateError, OSError) as error:
        result.notes.append(f"the outcome is not in the ledger: {error}")


def _needs_runs_to_share(report: Report) -> bool:
    """Whether the server asks for signed runs, and one is withheld for its untracked files."""
    situation = report.situation
    if not (situation.target.remote and situation.policy.trust.allowed_signers):
        return False
    store, untracked = Ledger(situation.repo), Untracked(situation.repo)
    store.about("run", situation.candidate.base.sha, RECENT)
    claims = [evidence.claim for evidence in report.evidence.values()]
    for settlement in filter(None, (evidence.settlement for evidence in report.evidence.values())):
        claims += (source.claim for source in settlement.sources)
    store.trace(claims, "run", RECENT)
    return any(untracked.is_under_lineage(store, claim) for claim in claims)


class _Lander:
    def __init__(
        self, repo: Repo, request: Request, output: Output, dry_run: bool, result: Landing
    ) -> None:
        if repo.root is None:
            raise UsageError("land takes the checked-out branch", "run it in a worktree")
        workspace.require_settled(repo)
        if not dry_run:
            repo.require_writable("record a landing")
        require_sound(repo)
        self._repo, self._output, self._dry_run, self._result = repo, output, dry_run, result
        # Fixed now: a commit that is made while land runs was not offered.
        self._ref, self._head = workspace.current_branch(repo), repo.commit("HEAD")
        self._request = replace(request, head=self._head)
        self._target: Target | None = None
        self._tracking: str | None = None  # where the remote-tracking ref was before the push
        self._pushed: set[str] = set()
        self._stuck = 0

    def run(self, attempts: int) -> None:
        result = self._result
        for result.attempts in range(1, attempts + 1):
            if result.attempts > 1:
                back_off(result.attempts - 1)
            if self._is_settled_despite_gc(is_last=result.attempts == attempts):
                return
        result.outcome = "conflict"
        message = f"the attempts ran out ({attempts}): each time, the target moved first"
        result.error = UnknownStateError(message, f"{_AGAIN} --attempts {2 * attempts}")

    def _is_settled_despite_gc(self, is_last: bool) -> bool:
        """Makes one attempt, which does not count if a `git gc --prune=now` got in its way.

        No ref holds the fetched target or the new commit, so it can take them.
        It then takes the canary too, which tells its harm from a real refusal.
        """
        canary = write_blob(self._repo.plain, os.urandom(16))

        def was_pruned() -> bool:
            return not is_last and not history.existing(self._repo, [canary])

        try:
            is_settled = self._attempt()
        except GateError:
            if was_pruned():
                return False
            raise
        is_sure = self._result.branch_moved or self._result.outcome == "failed"
        return is_settled and (is_sure or not was_pruned())

    def _attempt(self) -> bool:
        """Judges, verifies and pushes once. False if the target moved first."""
        repo, result, target = self._repo, self._result, self._refresh()
        result.notes, result.next, result.replies = [], [], ()
        if arrived := landings.arrived(repo, self._head, target.sha):
            result.report = self._judge(replace(target, sha=arrived.onto))
            return self._conclude(target, arrived)
        if result.report is None:
            branch.require_committed(repo)
        self._require_movable(target)
        report = self._cleared(target)
        if report is None:
            return True
        # The server's hook may ask for the runs.
        if target.remote and report.situation.policy.trust.allowed_signers:
            sync(repo, target.remote, report.situation.policy, target.sha, ["run"])
        # Cheaper than learning it from the push, which signs commits and runs hooks first.
        if self._refresh().sha != target.sha:
            return self._lost_race(target)
        steps = integrate.plan(report.situation)
        trailers = missing_trailers(report) if steps.drafts else []
        commit = integrate.build(report.situation, steps, trailers)
        result.attempt = Attempt(commit, target.sha, steps.method)
        landings.record(report, "attempt", result.attempt)  # First, so that a kill loses nothing.
        return self._read_back(report, self._push(report, commit))

    def _refresh(self) -> Target:
        if self._target:
            self._target = refreshed(self._repo, self._target)
            return self._target
        named, repo = self._request.target, self._repo
        target = find_target(repo, str(named) if named else None, self._head, online=True)
        if not target.remote and repo.full_ref(target.ref) != f"refs/heads/{target.branch}":
            raise UsageError(f"{target.ref} is not a branch", "name one with --target")
        self._target = target
        return target

    def _require_movable(self, target: Target) -> None:
        if not target.remote and branch.is_checked_out(self._repo, f"refs/heads/{target.branch}"):
            message = f"{target.ref} is checked out, and moving it would leave those files behind"
            raise UsageError(message, f"git switch --detach in that worktree, then {_AGAIN}")

    def _judge(self, target: Target) -> Report:
        return report_on(resolve(self._repo, replace(self._request, target=target)))

    def _cleared(self, target: Target) -> Report | None:
        """The report, once nothing is owed. None if the run ends here, with its outcome set."""
        repo, result = self._repo, self._result
        result.report = report = self._judge(target)
        situation = report.situation
        if report.is_empty:
            result.outcome = "nothing"
            return None
        if situation.policy.pull_requests and target.remote:
            self._propose(report)
            why = f"{target.ref} takes work only by pull request"
            raise UsageError(why, "the policy says so, with pull_requests")
        note_judgement(report, is_gate=not self._dry_run)
        untracked = workspace.untracked_paths(repo)
        if sources := [path for path in untracked if role_of(path) == Role.SOURCE]:
            result.notes.append(f"untracked, and so left out: {listed(sources, 1)}")
        if self._dry_run:
            result.outcome = "dry-run"
            result.method = None if report.open_findings else integrate.plan(situation).method
            return None
        if situation.policy.verifiers and not report.open_findings:
            report = verify(report, self._output, again=_needs_runs_to_share(report))
            result.report = report
            result.runs += report.runs or ()
        elif not report.open_findings:
            record_candidate(situation)
        if report.failed_runs:
            result.outcome = "failed"
        elif not report.allowed:
            result.outcome = "conflict" if report.open_findings else "owed"
            if (
                untracked
                and report.owed
                and not (report.open_findings or situation.policy.verifiers)
            ):
                # A plain verify would vouch for the untracked files too, which is another tree.
                result.next = ["gitgate verify --head HEAD -- TEST_COMMAND", _AGAIN]
        else:
            return report
        return None

    def _propose(self, report: Report) -> None:
        push = proposals.push_commands(report.situation)
        self._result.next = report.next if report.open_findings else push
        self._result.advice = report.advice if report.open_findings else proposals.advice(push)

    def _push(self, report: Report, commit: str) -> Reply:
        repo, target = self._repo, report.situation.target
        # The lease is a force, so this is all that stands between a fault and lost history.
        if repo.tree(commit) != report.situation.merge.tree or not repo.is_ancestor(
            target.sha, commit
        ):
            raise UnknownStateError(f"{commit[:7]} is not the judged tree on the target", _AGAIN)
        self._pushed.add(commit)
        if target.remote:
            self._tracking = repo.find_commit(f"refs/remotes/{target.ref}")
            return push(repo, target.remote, f"refs/heads/{target.branch}", target.sha, commit)
        self._require_movable(target)
        return swap(repo, target.branch, target.sha, commit)

    def _read_back(self, report: Report, reply: Reply) -> bool:
        judged, self._result.replies = report.situation.target, reply.lines
        if reply.kind == "accepted" or reply.is_the_servers:
            proposals.note_answer(report.situation, was_refused=reply.is_the_servers)
        try:
            now = self._refresh()
            if arrived := landings.arrived(self._repo, self._head, now.sha):
                self._result.replies = ()
                return self._conclude(now, arrived)
        except GateError as error:
            doubt = "the push may have landed, but " if reply.kind in ("accepted", "lost") else ""
            raise UnknownStateError(doubt + error.message, _SAFE_AGAIN) from None
        finally:
            self._keep_lease(judged)
        has_moved = now.sha != judged.sha
        self._stuck = self._stuck + 1 if reply.kind == "contended" and not has_moved else 0
        if reply.kind == "refused" or self._stuck == _STUCK:
            why = f"the push to {judged.ref} was refused"
            if reply.is_the_servers:
                self._propose(report)
            raise UsageError(why, f"if that can be dealt with, do so, then {_AGAIN}")
        if reply.kind == "contended" or (reply.kind == "lost" and has_moved):
            return self._lost_race(judged)
        what = "was accepted" if reply.kind == "accepted" else "did not finish"
        message = f"the push {what}, and {judged.ref} does not hold the patch, or not yet"
        raise UnknownStateError(message, _SAFE_AGAIN)

    def _lost_race(self, judged: Target) -> bool:
        if self._result.report:
            note_judgement(self._result.report, what="raced")
        self._output.say(f"another push reached {judged.ref} first")
        self._result.replies = ()
        return False

    def _keep_lease(self, target: Target) -> None:
        """Git moved the tracking ref. Ahead of the branch, it would blunt `--force-with-lease`."""
        attempt = self._result.attempt
        if target.remote and self._tracking and attempt and not self._result.branch_moved:
            ref = f"refs/remotes/{target.ref}"
            self._repo.plain.attempt("update-ref", ref, self._tracking, attempt.commit)

    def _conclude(self, target: Target, arrived: Attempt) -> bool:
        repo, result = self._repo, self._result
        result.outcome, result.attempt, result.method = "landed", arrived, arrived.method
        result.already = arrived.commit not in self._pushed
        if self._dry_run:
            return True
        if not landings.is_recorded(repo, arrived):
            _record_outcome(result)
        try:
            obstacle = branch.advance(repo, self._ref, self._head, arrived.commit)
        except (GateError, OSError) as error:
            obstacle = str(error)
        result.branch_moved = not obstacle
        if obstacle:
            result.notes.append(f"your branch stays where it was: {obstacle}")
            rebase = ["git", "rebase", "--onto", arrived.commit[:12], self._head[:12]]
            rebase += [self._ref.removeprefix("refs/heads/")] if self._ref else []
            is_there = repo.find_commit("HEAD") == self._head
            result.next = [_AGAIN if is_there else shlex.join(rebase)]
        elif target.remote:
            # A push that was cut short has not moved it.
            ref = f"refs/remotes/{target.ref}"
            if (old := repo.find_commit(ref)) and repo.is_ancestor(old, arrived.commit):
                repo.plain.attempt("update-ref", "-m", "gitgate land", ref, arrived.commit, old)
        return True
