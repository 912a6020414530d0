"""What became of each test, from the reports of runners other than pytest."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from gitgate.errors import UsageError

Outcomes = list[tuple[str, str]]  # a test's name, and "passed", "failed" or "skipped"
_GO_TEST = re.compile(r"(^|&&\s*)((?:\w+=\S*\s+)*go(?: -C \S+)? test(?: -C \S+)?)(?=\s|$)")
_GO_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def junit_times(root: Path, offered: Path, pattern: str | None) -> dict[Path, int]:
    """The reports in the folder that gitgate offers, and those that the verifier's glob fits."""
    files = list(offered.rglob("*.xml"))
    with suppress(NotImplementedError, ValueError):  # An absolute glob fits nothing of the tree's.
        files += root.glob(pattern) if pattern else ()
    return {file: file.stat().st_mtime_ns for file in files if file.is_file()}


def read_junit(file: Path) -> Iterator[tuple[str, str]]:
    try:
        # At any depth: Node.js puts cases outside any suite, which suite-wise readers skip.
        cases = ElementTree.parse(file).iter("testcase")
    except ElementTree.ParseError as error:
        message = f"{file.name} is not JUnit XML ({error}), so nothing was recorded"
        raise UsageError(message, "correct the verifier's command or its junit glob") from None
    for case in cases:
        name = "::".join(filter(None, map(case.get, ("classname", "name"))))
        tags = {child.tag for child in case}
        yield (
            name,
            "failed"
            if tags & {"failure", "error"}
            else "skipped"
            if "skipped" in tags
            else "passed",
        )


def read_jest(file: Path, root: Path) -> Iterator[tuple[str, str]]:
    """The JSON that both jest and vitest write."""
    for suite in json.loads(file.read_bytes()).get("testResults", ()):
        path = os.path.relpath(suite["name"], root)
        tests = suite.get("assertionResults", ())
        if suite.get("status") == "failed" and all(test["status"] != "failed" for test in tests):
            yield path, "failed"  # It did not load, or a hook failed.
        for test in tests:
            outcome = test["status"] if test["status"] in ("passed", "failed") else "skipped"
            yield "::".join([path, *filter(None, test["ancestorTitles"]), test["title"]]), outcome


def with_go_events(command: str) -> str | None:
    """The command with `go test` printing events; None if it has none, or reads the output."""
    is_plain = not re.search(r"[|<>`]|\$\(|\s--?(json|bench|fuzz)\b", command)
    changed = _GO_TEST.sub(r"\1\2 -json", command)
    return changed if is_plain and changed != command else None


def relay_go_events(
    lines: Iterable[bytes], shown: IO[bytes], outcomes: Outcomes, verbose: bool
) -> None:
    """Notes each outcome, and prints what `go test` would have printed by itself."""
    held: dict[str, list[str]] = {}
    for line in lines:
        try:
            event = json.loads(line)
            action, test, text = event["Action"], event.get("Test"), event.get("Output", "")
        except (ValueError, LookupError, TypeError):
            shown.write(line)
            continue
        name = f"{event.get('Package')}::{test}"
        if test and action in _GO_OUTCOMES:
            outcomes.append((name, _GO_OUTCOMES[action]))
            said = held.pop(name, [])
            text = "".join(said) if action == "fail" else ""
        elif test and not verbose:
            held.setdefault(name, []).append("" if text.startswith("=== ") else text)
            text = ""
        elif action == "fail":  # A panic or a time-out leaves its test without an outcome.
            stuck = [key for key in held if key.startswith(f"{event.get('Package')}::")]
            text = "".join(part for key in stuck for part in held.pop(key))
        if text and (verbose or text != "PASS\n"):
            shown.write(text.encode(errors="replace"))
            shown.flush()
