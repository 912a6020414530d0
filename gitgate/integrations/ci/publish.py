"""Hands a result to the runner. It needs no token, and cannot change the exit code."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from gitgate.commands.report import Report
from gitgate.errors import GateError
from gitgate.integrations.ci import log
from gitgate.integrations.ci.job import in_github
from gitgate.views.annotations import (
    CHECK_PREFIX,
    Remark,
    code_quality,
    remarks_on,
    workflow_commands,
)
from gitgate.views.lines import plain
from gitgate.views.summary import error_summary, report_summary

CODE_QUALITY_FILE = "gl-code-quality-report.json"


def publish_report(report: Report, *, as_json: bool) -> None:
    folder = report.situation.repo.folder
    publish(remarks_on(report), report_summary(report), folder, as_json=as_json)


def publish_error(error: GateError, folder: Path, *, as_json: bool) -> None:
    remark = Remark("error", error.word, (error.message, f"hint: {error.hint}"))
    publish([remark], error_summary(error), folder, as_json=as_json)


def publish(remarks: list[Remark], summary: str, checkout: Path, *, as_json: bool) -> None:
    try:
        if in_github():
            log.command(workflow_commands(remarks), to_stderr=as_json)
            if path := os.environ.get("GITHUB_STEP_SUMMARY"):
                with open(path, "a", encoding="utf-8") as file:
                    file.write(summary)
        else:
            _write_report(Path(os.environ.get("CI_PROJECT_DIR") or checkout), remarks)
    except OSError as error:
        print(plain(f"warning: the job's report was not written: {error}"), file=sys.stderr)


def _write_report(folder: Path, remarks: list[Remark]) -> None:
    """Other tools use the same name, so their entries stay."""
    file, others = folder / CODE_QUALITY_FILE, []
    with suppress(OSError, ValueError, TypeError, AttributeError):
        entries = [] if file.is_symlink() else json.loads(file.read_bytes())
        others = [e for e in entries if not e.get("check_name", "").startswith(CHECK_PREFIX)]
    file.unlink(missing_ok=True)  # The patch may have put a link there.
    file.write_text(json.dumps([*others, *code_quality(remarks)], indent=2) + "\n")
