"""Asks what the files that have changed since a run mean to its verifier."""

from dataclasses import replace
from functools import cached_property

from gitgate.claims.policy import Verifier, files_named, matcher
from gitgate.claims.record import Claim
from gitgate.claims.runs import Run
from gitgate.claims.steps import runs_only_tests, test_steps, words_of_other_steps
from gitgate.claims.tables import Tables
from gitgate.evidence.context import Context
from gitgate.evidence.footprints.touched import Command
from gitgate.evidence.settle import Question, Settlement, Source, listed, settle
from gitgate.evidence.status import Evidence
from gitgate.git import history
from gitgate.graph.changes import compare
from gitgate.graph.readers import Readers
from gitgate.graph.selection import Selection
from gitgate.languages.roles import Role, is_prose, role_of
from gitgate.ledger.store import filing_order


class Carrying:
    def __init__(self, context: Context, observers: Selection | None) -> None:
        self._context, self._merged = context, context.merged
        self._observers = observers or Selection()

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self._context.trust.ledger.attachments)

    def _has_other_steps(self, verifier: Verifier) -> bool:
        """A build, or a step that is no test runner, may read any file, and its layout too."""
        files, read = self._merged.files, self._merged.read
        return bool(verifier.build) or not runs_only_tests(verifier.command, files, read)

    def settlement(
        self, verifier: Verifier, own: list[tuple[Claim, Run]], others: list[tuple[Claim, Run]]
    ) -> Settlement | None:
        """None where no run has footprints."""
        if verifier.rests_on != "cone":
            return None
        if own and self._failed_for_no_test(own[0][1]):
            return None  # With tests left out, that failure might not show again.
        context, merged = self._context, self._merged
        steps = test_steps(verifier.command, merged.files, merged.read)
        has_other_steps = not runs_only_tests(verifier.command, merged.files, merged.read)
        # After a failure, a later step may have been about to run the same tests another way.
        is_once = not has_other_steps and len({step.folder for step in steps}) == len(steps)
        sources = [
            Source(
                claim,
                run,
                table,
                context.trees[run.tree],
                is_own=(claim, run) in own,
                vouches=run.exit_code == 0 or (table.is_complete and is_once),
            )
            for claim, run in _newest_first(own, others)
            if (table := self._tables[run.results]) and table.units
        ]
        if not sources:
            return None
        named = files_named(
            " ".join(words_of_other_steps(verifier.command, merged.files, merged.read))
        )
        changed = {path for source in sources for path in merged.differing(source.tree)}
        declared = filter(matcher(verifier.inputs), changed) if verifier.inputs else ()
        command = Command(
            frozenset({*verifier.files, *named, *declared}), has_other_steps or bool(verifier.build)
        )
        is_always = matcher(verifier.always) if verifier.always else lambda _: False
        question = Question(
            merged=merged,
            target=context.target_tree,
            workspace=context.trees[context.situation.candidate.work.tree],
            base=context.base_tree,
            caught_up=context.trees[context.repo.tree(self._caught_up(own))],
            observers=self._observers,
            command=command,
            always=lambda unit: is_always(unit.partition("::")[0]) or is_always(unit),
            is_series=context.situation.is_series,
        )
        return settle(question, sources)

    def _failed_for_no_test(self, run: Run) -> bool:
        return not (run.passed or run.shortfall or run.failures) and run.selected is None

    def _caught_up(self, own: list[tuple[Claim, Run]]) -> str:
        passes = [run.target for _, run in own if run.passed]
        known = history.existing(self._context.repo, passes) if passes else set()
        return next(
            (sha for sha in passes if sha in known), self._context.situation.candidate.base.sha
        )

    def _declared(self, verifier: Verifier, changed: list[str]) -> list[str]:
        is_input = matcher(verifier.inputs) if verifier.inputs else lambda _: False
        touched = [path for path in changed if is_input(path) or path in verifier.files]
        if verifier.rests_on == "inputs":  # The tool's own version is pinned there.
            touched += [p for p in changed if role_of(p) in (Role.LOCKFILE, Role.REQUIREMENTS)]
        return touched

    def _readable(self, changed: list[str], with_own_prose: bool) -> list[str]:
        own = set(self._context.paths if with_own_prose else ())
        read = [path for path in changed if path in own or not is_prose(path)]
        readers = Readers(self._merged)
        return read or [path for path in changed if readers.of(path)]

    def holds_for_others(self, verifier: Verifier, run: Run) -> bool:
        """Whether other work's pass holds here. With no footprints, only the same files will do."""
        changed = self._merged.differing(self._context.trees[run.tree])
        if verifier.always or self._declared(verifier, changed):
            return False
        is_only_tests = verifier.rests_on == "cone" and not self._has_other_steps(verifier)
        return verifier.rests_on == "inputs" or not self._readable(changed, not is_only_tests)

    def since(self, verifier: Verifier, evidence: Evidence) -> tuple[Evidence, str]:
        """What has changed under this work's run, in words; "" if nothing that it rests on has."""
        merged, then = self._merged, self._context.trees[evidence.run.tree]
        changed = merged.differing(then)
        if verifier.always:
            return evidence, f"{listed(changed)}, and the verifier has tests that `always` run"
        touched = self._declared(verifier, changed)
        is_cone, read = verifier.rests_on == "cone" and not verifier.build, []
        if verifier.rests_on != "inputs" and (not is_cone or self._has_other_steps(verifier)):
            read = self._readable(changed, with_own_prose=True)
        if touched or not is_cone:
            return evidence, listed(list(dict.fromkeys([*touched, *read])))
        if read:
            return evidence, f"{listed(read)}, and a step of its command may read any file"
        if not evidence.run.passed or evidence.run.waived:
            return evidence, listed(changed)
        from gitgate.evidence.commands import owed_part

        patch = compare(self._context.target_tree, merged)
        part = owed_part(verifier.command, self._context.base_tree, patch, compare(then, merged))
        if not part.is_owed:
            return evidence, ""
        tests, rest = part.tests, "the build" if part.command else "it"
        observers = f"{tests[0]}{' and more' if tests[1:] else ''}" if tests else rest
        narrowed = replace(evidence, owed_tests=part.tests or None, owed_command=part.command)
        return narrowed, f"{listed(changed)}, and {observers} must run again"


def _newest_first(
    own: list[tuple[Claim, Run]], others: list[tuple[Claim, Run]]
) -> list[tuple[Claim, Run]]:
    """This work's keep their order, which survives a clock that is set back."""
    merged, rest = [], list(others)
    for pair in own:
        while rest and filing_order(rest[0][0]) < filing_order(pair[0]):
            merged.append(rest.pop(0))
        merged.append(pair)
    return merged + rest
