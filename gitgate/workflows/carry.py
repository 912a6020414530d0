"""Which tests of an earlier run must run again, and whose results carry."""

from gitgate.claims.runs import Results
from gitgate.graph.build import Graph
from gitgate.graph.changes import Delta
from gitgate.graph.cones import Cones, Selection


def carry(patch: Delta, since: Delta, results: Results | None) -> tuple[Selection, Results | None]:
    """A test is owed if it observes both the patch and what has changed since the run."""
    selection = Selection()
    if patch.changes and since.changes:
        selection = Cones(Graph(patch.new, [patch, since]), [patch, since]).selection
    failed = (
        [name for name, result in results.tests.items() if not result.passed] if results else []
    )
    return Selection(tuple(sorted({*selection.tests, *failed})), selection.everything), results


def joined(carried: Results | None, new: Results) -> Results:
    return Results({**(carried.tests if carried else {}), **new.tests}, is_complete=new.is_complete)
