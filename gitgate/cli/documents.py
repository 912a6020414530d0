"""Results as JSON. The keys are a contract: more may be added, none changed."""

from dataclasses import asdict
from typing import Any

from gitgate.claims.runs import Evidence
from gitgate.drift.findings import Finding
from gitgate.errors import GateError, UnknownStateError
from gitgate.workflows.check import Report

SCHEMA = 1
Document = dict[str, Any]


def report_document(report: Report) -> Document:
    situation, candidate = report.situation, report.situation.candidate
    return {
        "schema": SCHEMA,
        "verdict": report.verdict,
        "allowed": report.allowed,
        "action": situation.action,
        "candidate": {
            "base": candidate.base.sha,
            "base_source": candidate.base.source,
            "head": candidate.work.head,
            "tree": candidate.work.tree,
            "lockfile_hash": candidate.lockfile_hash,
            "policy_hash": situation.policy.version,
        },
        "target": {"ref": situation.target.ref, "sha": situation.target.sha},
        "merged_tree": None if situation.merge.conflicts else situation.merge.tree,
        "findings": [_finding(finding) for finding in report.findings],
        "evidence": [_evidence(name, evidence) for name, evidence in report.evidence.items()],
        "owed": report.owed,
        "tests": list(report.selection.tests),
        "all_tests": report.selection.everything,
        "notes": list(situation.notes),
        "next": report.next,
    }


def _finding(finding: Finding) -> Document:
    fields = asdict(finding)
    if given := fields["acknowledged"]:
        given["implied"] = given.pop("is_implied")
    shown = ("kind", "message", "path", "line", "commit", "chain", "old", "new", "acknowledged")
    return {"id": finding.id, "level": finding.level, **{key: fields[key] for key in shown}}


def _evidence(name: str, evidence: Evidence) -> Document:
    return {
        "id": evidence.claim.id,
        "kind": "run",
        "verifier": name,
        "state": evidence.status.state,
        "reason": evidence.status.reason,
        "command": evidence.run.command,
        "tree": evidence.run.tree,
        "observed_at": evidence.run.origin_at,
        "failures": list(evidence.run.failures),
        "flaky": bool(evidence.flaky or evidence.flaky_tests),
        "flaky_tests": list(evidence.flaky_tests),
        "contradicted_by": list(evidence.flaky),
    }


def error_document(error: GateError) -> Document:
    document = {"schema": SCHEMA, "allowed": False, "error": error.message, "hint": error.hint}
    if isinstance(error, UnknownStateError):
        empty: Document = {"findings": [], "evidence": [], "tests": [], "next": []}
        return {
            **document,
            "verdict": "unknown",
            "candidate": None,
            "target": None,
            "all_tests": True,
            **empty,
        }
    return document
