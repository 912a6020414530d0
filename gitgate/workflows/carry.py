"""Which tests of an earlier run must run again, and whose results carry."""

from dataclasses import replace

from gitgate.claims.runs import ANYTHING, Results, results_from
from gitgate.graph.build import graph_of
from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones, Selection
from gitgate.graph.graph import Graph
from gitgate.graph.traces import direct_uses, exposed
from gitgate.languages.interface import ON_IMPORT, Node, split


def carry(
    patch: Delta, since: Delta, results: Results | None, passed: bool
) -> tuple[Selection, Results | None]:
    """A test is owed if it failed, or observes both the patch and what changed since the run.

    Also returns the results of the others, for the next run to build on.
    """
    if passed and not (patch.paths and since.paths):
        return Selection(), None
    graph = graph_of([patch, since])
    both = Cones(graph, [patch, since])
    if results is None or both.selection.everything:
        return both.selection, None
    graph.cover_all()  # A run has a result for every test.
    nodes = _nodes_by_id(graph)
    chosen = {graph.tests[test] for test in both.observers if test in graph.tests}
    has_run = {*results.tests, *(test.partition("::")[0] for test in results.tests)}
    # After a failure, a test without a result may be one that the command never got to.
    owed = (chosen if passed else set(graph.tests.values())) - has_run
    by_patch, by_since = _Reach(graph, patch), _Reach(graph, since)
    indirect = exposed(graph, since, results.on_import) if results.used else set()
    uses: dict[str, set[str] | None] = {}
    for test, result in results.tests.items():
        path, used = test.partition("::")[0], results.uses(test)
        # A test that the analysis did not foresee is generated in its file, or is the file.
        own = nodes.get(test) or nodes.get(path, [])
        is_known = test in nodes or any(not n.endswith(ON_IMPORT) for n in own)
        is_touched = by_since.observed(own if is_known else None, used)
        if used is not None and is_known and is_touched and not by_since.was_used(used):
            near = {*used, *own, *(step for n in own for step in graph.edges.get(n, ()))}
            is_touched = not near.isdisjoint(indirect) or not near.isdisjoint(since.changes)
        is_met = is_touched and by_patch.observed(own if is_known else None, used)
        # A plugin's check of a file, as by a linter, sees its comments and layout too.
        if not result.passed or is_met or (not is_known and path in since.paths):
            owed.add(test)
        elif path in patch.new.files:
            uses[test] = None if is_touched else used  # The target's business, but outdated.
    owed |= _import_checks(graph, both, owed)
    carried = results_from({test: results.tests[test] for test in uses}, uses)
    carried.on_import = results.on_import
    return replace(both.selection, tests=tuple(sorted(owed)), exact=()), carried


class _Reach:
    """Whether a test observes one delta, by its cone or by its trace."""

    def __init__(self, graph: Graph, delta: Delta) -> None:
        self._observers = set(Cones(graph, [delta]).observers)
        self._used = direct_uses(delta)
        self._is_inert = not self._observers and all(c.is_passive for c in delta.changes.values())
        # A child process may use anything of the product, but has no business with other tests.
        test_files = {split(test)[0] for test in graph.tests if test.endswith(ON_IMPORT)}
        self._reaches_children = not self._is_inert and not test_files.issuperset(delta.paths)

    def was_used(self, used: set[str]) -> bool:
        return not used.isdisjoint(self._used) or (ANYTHING in used and self._reaches_children)

    def observed(self, nodes: list[Node] | None, used: set[str] | None) -> bool:
        in_cone = not self._is_inert if nodes is None else not self._observers.isdisjoint(nodes)
        return in_cone or (used is not None and self.was_used(used))


def _nodes_by_id(graph: Graph) -> dict[str, list[Node]]:
    nodes: dict[str, list[Node]] = {}
    for test, test_id in graph.tests.items():
        nodes.setdefault(test_id, []).append(test)
    return nodes


def _import_checks(graph: Graph, both: Cones, owed: set[str]) -> set[str]:
    """One importing test for each module whose import runs both changes, if none is owed anyway."""
    checks: set[str] = set()
    for importers in both.at_risk():
        ids = {graph.tests[test] for test in importers}
        if ids and ids.isdisjoint(owed | checks):
            checks.add(min(ids, key=lambda test_id: ("::" not in test_id, test_id)))
    return checks


def joined(carried: Results | None, new: Results) -> Results:
    parts = [carried, new] if carried else [new]
    outcomes = {test: result for part in parts for test, result in part.tests.items()}
    results = results_from(
        outcomes, {test: part.uses(test) for part in parts for test in part.tests}
    )
    results.is_complete = new.is_complete
    if carried and carried.on_import is not None:
        is_unknown = new.on_import is None and new.tests
        results.on_import = (
            None if is_unknown else sorted({*carried.on_import, *(new.on_import or ())})
        )
    return results
