"""One verifier's turn in `verify`: its run, any further one that this calls for, and the record."""

from collections.abc import Callable, Collection
from dataclasses import replace

from gitgate.claims.policy import Verifier
from gitgate.claims.steps import test_steps
from gitgate.claims.tables import Table, file_of
from gitgate.commands.report import Report
from gitgate.errors import UsageError
from gitgate.evidence import installed, probes
from gitgate.evidence.acknowledgements import waiver_of
from gitgate.evidence.blame import Blame, blame
from gitgate.evidence.context import Context
from gitgate.evidence.filing import Done, file_run
from gitgate.evidence.footprints.entries import marked
from gitgate.evidence.footprints.recorded import table_of
from gitgate.evidence.runs import Runs, versions, withdrawal
from gitgate.evidence.settle import Settlement, Source
from gitgate.evidence.skips import shortfall
from gitgate.evidence.status import fail_on_target
from gitgate.git.remote import fetch_commit
from gitgate.graph.readers import Readers
from gitgate.languages.registry import language_of
from gitgate.languages.roles import Role, role_of
from gitgate.runner.recording import Choice
from gitgate.runner.run import Ran, Runner
from gitgate.runner.shards import Shard
from gitgate.shapes import Outcome

_CAUSES = 3  # that are named when most of a suite is owed


def record_carried(report: Report, but: Collection[str]) -> bool:
    """Files what other runs settle as this tree's own record, for the work that starts from it."""
    situation, is_any = report.situation, False
    for name, evidence in () if situation.repo.is_read_only else report.evidence.items():
        settlement = evidence.settlement
        roster = settlement.roster if settlement and settlement.holds and name not in but else None
        if settlement and roster and settlement.is_seen and not evidence.is_audit_due:
            empty = replace(roster.table, parts={})
            table = settlement.joined(empty, roster.table.units)
            depends = roster.claim.depends | versions(
                situation, situation.policy.verifiers[name], report.assumptions
            )
            done = Done(name, situation.policy.verifiers[name], depends, table, selected=0)
            file_run(Context(situation), done.building_on(settlement, table.units), evidence)
            is_any = True
    return is_any


class Attempt:
    def __init__(
        self,
        runner: Runner,
        report: Report,
        name: str,
        verifier: Verifier,
        say: Callable[[str], None],
        shard: Shard | None,
    ) -> None:
        self._runner, self._report, self._name, self._verifier = runner, report, name, verifier
        self._situation, self._shard, self._tell = report.situation, shard, say
        self._merged = self._situation.trees[self._situation.merge.tree]
        self._last = report.evidence.get(name)
        self._depends = versions(self._situation, verifier, report.assumptions)
        self._known = Settlement()  # what footprints settle, whether or not this run relies on it
        self._has_tried_skipped = False

    def _say(self, text: str) -> None:
        self._tell(f"{self._name}: {text}")

    def run(self, whole: bool) -> Outcome:
        name, verifier, last = self._name, self._verifier, self._last
        if verifier.tool_version:
            self._depends["tool"] = probes.tool_version(self._situation, name, verifier)
        if version := withdrawal(verifier, self._depends):
            hint = "install another version of its tool, or correct the verifier on the target"
            raise UsageError(f"the policy has withdrawn version {version} of {name}", hint)
        if last and last.settlement:
            self._known = last.settlement
        elif last and last.status.holds and verifier.rests_on == "cone":
            runs = Runs(Context(self._situation), self._report.assumptions, self._report.observers)
            self._known = runs.settlement(name, verifier) or self._known
        if whole:
            return self._run_whole()
        if last and last.is_audit_due and not self._shard:
            return self._run_whole("it is time to audit what has been carried")
        if len(self._known.owed) > len(self._known.carried):
            causes = (f"{cause} ({count:,})" for cause, count in self._known.causes[:_CAUSES])
            self._say(f"most tests are owed, because of {'; '.join(causes)}")
        return self._run(self._known, last.owed_command if last else None)

    def _run_whole(self, why: str = "") -> Outcome:
        if why:
            self._say(f"{why}; running all")
        return self._run(Settlement(missed=self._known.missed), None)

    def _run(
        self, settlement: Settlement, command: str | None, waived: tuple[str, ...] = ()
    ) -> Outcome:
        """`command` stands in for the verifier's own. The tests `waived` have been acknowledged."""
        settled = [*settlement.skippable, *map(_unit_of, waived)]
        choice = Choice(settled, settlement.made, waived=waived)
        ran = self._runner.run(
            self._name, self._verifier, command=command, choice=choice, shard=self._shard
        )
        if (target := self._situation.target).remote:  # A `git gc` may have taken it meanwhile.
            ref = f"refs/heads/{target.branch}"
            fetch_commit(self._situation.repo, target.remote, target.sha, ref)
        if unrecorded := self._unrecorded(ran):
            return unrecorded
        is_partial = ran.step == "command" and bool(command or ran.left_out)
        if ran.code and ran.results and not ran.results.has_failures:
            if is_partial and not waived:  # A coverage threshold, say, which only all can meet.
                return self._run_whole("the selected tests passed but the command failed")
            ran.results.is_complete = False  # Something other than a test failed.
        steps = test_steps(self._verifier.command, self._merged.files, self._merged.read)
        table = table_of(ran.results, ran.logs, self._merged, len(steps)) if ran.results else None
        if table and ran.is_clean and ran.left_out and (more := settlement.after(table)):
            self._say(f"{len(more):,} more are owed, because of {next(iter(more.values()))}")
            return self._run(settlement.without(more), command, waived)
        if table and (extra := settlement.rebuilt(table)):
            self._say(
                f"{len(extra):,} more ran, because {min(extra.values())} was built differently"
            )
        blamed = blame(self._runner, self._situation, self._name, ran, is_partial, self._last)
        if blamed.obstacle:
            self._say(f"the failures count as the patch's: on the target, {blamed.obstacle}")
        if blamed.needs_others:
            return self._run_whole(f"{blamed.needs_others} fails unless other tests run before it")
        done = self._done(ran, table, settlement, command, blamed, waived)
        claim, run, remark = file_run(Context(self._situation), done, self._last)
        named = done.failing_on_target
        is_all = set(named) > set(waived) and set(named) >= set(ran.failures)
        if done.table and is_all and self._is_acknowledged(named):
            self._say(f"leaving out {named[0]}{' and more' * bool(named[1:])}, as acknowledged")
            source = Source(claim, run, done.table, self._merged, True, False)
            carried = settlement.carried | dict.fromkeys(done.table.failed, source)
            return self._run(replace(settlement, carried=carried), None, named)
        if run.shortfall and done.table and done.table.idle and not self._has_tried_skipped:
            self._has_tried_skipped = True  # One that ran in a narrowed run may skip among all.
            self._say("trying the skipped tests by themselves")
            source = Source(claim, run, done.table, self._merged, True, True)
            carried = dict.fromkeys(done.table.units, source)
            rest = replace(settlement, carried=carried, missed=done.table.missed)
            return self._run(rest, None, waived)
        summary = self._summary(ran, done) + remark
        return Outcome(self._name, run.passed, summary, claim.id, owed=bool(run.shortfall))

    def _is_acknowledged(self, tests: tuple[str, ...]) -> bool:
        return bool(waiver_of(Context(self._situation), self._name, tests).acknowledged)

    def _unrecorded(self, ran: Ran) -> Outcome | None:
        name, ending = self._name, self._ending(ran)
        if ran.code is None:
            return Outcome(name, False, f"{ending}; nothing was recorded")
        readers = Readers(self._merged)
        if edited := [p for p in ran.edited if role_of(p) != Role.INERT or readers.of(p)]:
            advice = "have the command only check it, or move that step to the verifier's build"
            told = f"{edited[0]} changed during the run, so nothing was recorded: {advice}"
            return Outcome(name, False, told)
        if self._shard:
            summary = f"shard {self._shard} {ending} in {ran.seconds:.1f} s"
            return Outcome(name, ran.is_clean, f"{summary}; a shard is not recorded")
        return None

    def _done(
        self,
        ran: Ran,
        table: Table | None,
        settlement: Settlement,
        command: str | None,
        blamed: Blame,
        waived: tuple[str, ...],
    ) -> Done:
        carried = {unit for unit in ran.left_out if table and unit not in table.units}
        carried &= settlement.carried.keys()
        missed = self._missed(table, blamed) if table and not carried else ()
        settlement = replace(settlement, missed=settlement.missed.union(missed))
        whole = table and settlement.joined(table, carried)
        last = self._last if command and ran.step == "command" else None
        asked = (last.owed_tests or ()) if last else None
        lacking = ""
        if whole and ran.is_clean:
            context = Context(self._situation)
            excused = (*waived, *map(_unit_of, waived))
            lacking = shortfall(context, self._name, self._verifier, whole, asked, excused)
        on_target = {*blamed.on_target, *waived}
        ran_units = len(table.units) if table and carried else None
        done = Done(
            self._name,
            self._verifier,
            self._depends | installed.note(self._situation.repo, ran.rests_on),
            whole,
            selected=ran_units if asked is None else len(asked),
            passed=ran.is_clean and not lacking,
            exit_code=ran.code or 0,
            seconds=ran.seconds,
            failures=tuple(sorted(ran.failures, key=on_target.__contains__)),  # its own first
            shortfall=lacking,
            missed=missed,
            failing_on_target=tuple(sorted(on_target)) if ran.failures else (),
            tried_on_target=blamed.trial,
            waived=waived,
            sources=[(last.claim, last.run)] if last else [],
        )
        done = done.building_on(settlement, carried) if carried else done
        is_second = waived or self._has_tried_skipped  # The first has counted what was saved.
        return replace(done, saved=0) if is_second else done

    def _missed(self, table: Table, blamed: Blame) -> tuple[str, ...]:
        """A whole run is an audit. These failed, though they would have been carried."""
        carried, tree = self._known.carried, self._merged.tree
        excused = {table.unit_of(test) for test in blamed.on_target} & self._known.left_to_target
        # One that really passed on this very tree is flaky instead.
        ran_here = {u for u, s in carried.items() if s.run.tree == tree and s.run.selected is None}
        return tuple(sorted(table.failed & carried.keys() - ran_here - excused))

    def _ending(self, ran: Ran) -> str:
        step = "its build " if ran.step == "build" else ""
        if ran.code is None:
            return f"{step}timed out after {self._verifier.timeout:g} s"
        if ran.code:
            return f"{step}failed with exit code {ran.code}"
        return "passed" if ran.is_clean else "exited 0, but tests failed"

    def _summary(self, ran: Ran, done: Done) -> str:
        if done.shortfall:
            return f"no pass: {done.shortfall}"
        parts = [f"{self._ending(ran)} in {ran.seconds:.1f} s"]
        units = done.table and done.table.units
        origin = min((run for _, run in done.sources), key=lambda r: r.origin_at, default=None)
        if origin and units and done.selected is not None:
            parts.append(f"reran {done.selected:,} of {len(units):,}")
            carried = len(units) - done.selected - len({*map(_unit_of, done.waived)} & {*units})
            parts += [f"{carried:,} carried from {origin.origin[:7]}"] if carried else []
        elif origin:
            what = (
                f"{done.selected:,} owed test(s) or file(s)" if done.selected else "only the build"
            )
            parts += [f"reran {what}", f"the rest carried from {origin.origin[:7]}"]
        if done.missed:
            parts.append(f"{done.missed[0]} would have been carried, and will not be again")
        if set(done.waived) & set(ran.failures):
            parts.append("its runner cannot leave a test out, so the target must be mended first")
        elif done.failing_on_target:
            parts.append(fail_on_target(done.failing_on_target))
        elif done.waived:
            parts.append(f"{len(done.waived):,} left out, as acknowledged")
        elif ran.is_clean and (why := self._why_never_narrowed(done.table)):
            parts.append(f"it cannot be narrowed, since {why}")
        return "; ".join(parts)

    def _why_never_narrowed(self, table: Table | None) -> str:
        from gitgate.evidence.commands import is_narrowed_by_cones

        if self._verifier.rests_on != "cone":
            return ""
        if table and table.units:
            shared = (entry for entries in table.startup.values() for entry in entries)
            return next((f"outside any test {why}" for _, _, why in marked(shared, "unseen")), "")
        if is_narrowed_by_cones(self._verifier.command, self._merged):
            return ""
        return "no recorder saw its tests"


def _unit_of(test: str) -> str:
    """What has to be left out for a test not to run."""
    language = language_of(file_of(test))
    return file_of(test) if language and language.name == "javascript" else test
