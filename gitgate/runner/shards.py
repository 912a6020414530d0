"""One job's share of what is owed, where a CI matrix splits the work."""

import re
from dataclasses import dataclass
from pathlib import Path

from gitgate.claims.policy import Policy, Verifier
from gitgate.errors import UsageError
from gitgate.runner.recording import offer_plugin

SHARD_VARIABLE = "GITGATE_SHARD"
_SPLITS = re.compile(rf"(^|[\s/])pytest($|\s)|{SHARD_VARIABLE}").search


@dataclass(frozen=True)
class Shard:
    index: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard is {text!r}", "give the job and the number of jobs, as 2/4")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.total}"

    def share(self, chosen: dict[str, Verifier], policy: Policy) -> dict[str, Verifier]:
        """A command that cannot be split goes to one job, whatever the others think is owed."""
        turns = {name: turn for turn, name in enumerate(policy.verifiers)}
        return {
            name: verifier
            for name, verifier in chosen.items()
            if _SPLITS(verifier.command) or turns.get(name, 0) % self.total == self.index - 1
        }

    def announce(self, folder: Path, command: str) -> dict[str, str]:
        """The variables for a command, whose pytest finds the plugin in the recorders' `folder`."""
        # A command that splits itself, or that only this job runs, must run all that it collects.
        if _SPLITS(command) and SHARD_VARIABLE not in command:
            offer_plugin(folder, "gitgate-shard", "gitgate_shard")
            (folder / "shard").write_text(str(self))
        return {SHARD_VARIABLE: str(self)} if SHARD_VARIABLE in command else {}
