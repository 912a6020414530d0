"""Whether each agent that is set up will really call gitgate."""

import hashlib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

from gitgate.claims.manifests import table
from gitgate.errors import UsageError
from gitgate.git.repo import Repo
from gitgate.integrations.agents import settings
from gitgate.integrations.agents.vendors import VENDORS
from gitgate.integrations.hookproof import Check
from gitgate.integrations.managers import script_text


def agent_checks(repo: Repo) -> Iterator[Check]:
    for agent, vendor in VENDORS.items() if repo.root else ():
        root = settings.roots_for(repo, agent)[0]
        file, init = root / vendor.settings, f"gitgate init --agent {agent}"
        if agent not in settings.installed(root):
            if agent in settings.installed(repo.folder):
                yield Check("agent", "failed", f"{agent} reads {file}, which lacks the hooks", init)
        elif not settings.is_current(root, agent):
            yield Check("agent", "warning", f"{file} has only some of gitgate's hooks", init)
        elif "command -v gitgate " in script_text(file) and not shutil.which("gitgate"):
            message = f"gitgate is not on the PATH, so the hooks in {file} do nothing"
            yield Check("agent", "warning", message, "start the agent with gitgate on its PATH")
        else:
            yield (agent == "codex" and _codex_doubt(file)) or Check(
                "agent", "ok", f"{file} has gitgate's hooks"
            )


def _codex_doubt(file: Path) -> Check | None:
    """Codex silently skips a hook that its user has not trusted as it is now."""
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    try:
        config = tomllib.loads(script_text(home / "config.toml"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"cannot read {home}/config.toml: {error}", "correct it") from None
    if table(config, "features").get("hooks") is False:
        return Check(
            "agent", "failed", "Codex has its hooks turned off", "set features.hooks there"
        )
    states = table(table(config, "hooks"), "state")
    project = table(table(config, "projects"), os.fspath(file.parent.parent))
    if project.get("trust_level") == "trusted" and all(
        table(states, key).get("trusted_hash") == digest and table(states, key).get("enabled", True)
        for key, digest in _codex_hashes(file)
    ):
        return None
    message = f"Codex skips the hooks in {file}, since you have not trusted them"
    # A colleague who has never run Codex has nothing to mend.
    return Check("agent", "failed" if home.is_dir() else "warning", message, "open /hooks in Codex")


def _codex_hashes(file: Path) -> Iterator[tuple[str, str]]:
    """How Codex's settings name each of gitgate's hooks, and its present definition."""
    hooks, vendor = settings.read(file)[1]["hooks"], VENDORS["codex"]
    for name in vendor.events:
        event = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
        for place, group, entry in settings.ours_in(hooks[name], vendor):
            hook = {"async": False, "timeout": 600, **entry}
            text = json.dumps(
                {**group, "event_name": event, "hooks": [hook]},
                sort_keys=True,
                separators=(",", ":"),
                ensure_ascii=False,
            )
            yield f"{file}:{event}:{place}", f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
