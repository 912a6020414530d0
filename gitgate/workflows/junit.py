"""Other runners' results, from the JUnit XML that a run wrote."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from gitgate.claims.runs import Results, results_from
from gitgate.errors import UsageError


def report_times(root: Path, offered: Path, pattern: str | None) -> dict[Path, int]:
    """The reports in the folder that gitgate offers, and those that the verifier's glob fits."""
    files = list(offered.rglob("*.xml"))
    with suppress(NotImplementedError, ValueError):  # An absolute glob fits nothing of the tree's.
        files += root.glob(pattern) if pattern else ()
    return {file: file.stat().st_mtime_ns for file in files if file.is_file()}


def read_reports(
    before: dict[Path, int], after: dict[Path, int]
) -> tuple[Results | None, list[str]]:
    """The results in the reports that are new, and the tests that failed."""
    outcomes: dict[str, bool] = {}
    for file in sorted(file for file, time in after.items() if before.get(file) != time):
        try:
            # At any depth: Node.js puts cases outside any suite, which suite-wise readers skip.
            cases = ElementTree.parse(file).iter("testcase")
        except ElementTree.ParseError as error:
            message = f"{file.name} is not JUnit XML ({error}), so nothing was recorded"
            raise UsageError(message, "correct the verifier's command or its junit glob") from None
        for case in cases:
            name = "::".join(filter(None, map(case.get, ("classname", "name"))))
            failed = any(child.tag in ("failure", "error") for child in case)
            outcomes[name] = not failed and outcomes.get(name, True)
    if not outcomes:
        return None, []
    results = results_from(outcomes, {})
    results.is_complete = False  # These runners cannot be told which tests to run again.
    return results, sorted(name for name, passed in outcomes.items() if not passed)
