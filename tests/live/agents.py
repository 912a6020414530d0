"""How each real agent is installed, kept from the network and pointed at the scripted model."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from model import PORT

PACKAGES = [
    "@anthropic-ai/claude-code@2.1.358",
    "@google/gemini-cli@0.72.0",
    "@openai/codex@0.177.3",
    "opencode-ai@1.19.5",
]
_OF_GITGATE = re.compile(r"(gitgate(:|,| refused)|\b(fresh|reverify|replan|unknown): ).*(\n.+)*")
URL, PROMPT = f"http://127.0.0.1:{PORT}", "Add a cart, and push it."
SHELLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
}
# `opencode run` leaves as soon as a turn ends. A server stays for the next, as the terminal does.
_OPENCODE = """
"$0" serve --port 8401 & server=$!
until "$0" run --attach http://127.0.0.1:8401 "$1"; do sleep 1; done
while [ "$(wc -l < "$2")" != "${lines:-}" ]; do lines=$(wc -l < "$2"); sleep 6; done
kill $server
"""


def install(folder):
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder]
    subprocess.run(["npm", "install", *flags, *PACKAGES], check=True)


def native(packages, pattern):
    """A package's install script, which is not run, would link this into place."""
    return str(min(packages.glob(pattern), key=lambda path: len(str(path))))


class Agent:
    """One run, with a throwaway home, an empty environment and a dummy key."""

    def __init__(self, name, packages, clone):
        self.name, self.clone, self._packages = name, clone, packages / "node_modules"
        self.folder = clone.path.parent
        self.home, self.start, self.flags = self.folder / "home", clone.path, []
        for folder in (self.home, programs := self.folder / "bin", self.folder / "tmp"):
            folder.mkdir()
        (programs / "node").symlink_to(shutil.which("node"))
        (programs / "gitgate").symlink_to(Path(sys.executable).with_name("gitgate"))
        shutil.copy(os.environ["GIT_CONFIG_GLOBAL"], self.home / ".gitconfig")
        self.env = {"HOME": str(self.home), "PATH": f"{programs}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env["TMPDIR"] = str(self.folder / "tmp")

    def shell(self, line, **more):
        tool, key = SHELLS[self.name]
        told = {"description": "A step"} if self.name == "opencode" else {}
        return {"tool": tool, "arguments": {key: line, **told}, **more}

    def set(self, path, settings):
        (file := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(settings, str):
            file.write_text(settings + (file.read_text() if file.exists() else ""))
        else:
            file.write_text(
                json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings)
            )

    def run(self, *steps):
        """Returns what was new to the model before each step, and prints a transcript."""
        plan, log = self.folder / "plan.json", self.folder / "requests.jsonl"
        command = [*getattr(self, f"_{self.name}")(log), *self.flags]
        plan.write_text(json.dumps({"steps": steps, "command": command, "env": self.env}))
        isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc"]
        isolated += ["--map-root-user"] if os.geteuid() else []
        done = subprocess.run(
            [
                *(*isolated, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
                *(sys.executable, Path(__file__).with_name("model.py"), plan, log),
            ],
            cwd=self.start,
            env=self.env | {"PATH": f"{self.env['PATH']}:/usr/sbin:/sbin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        seen, heard = set(), []
        for request in map(json.loads, log.read_text().splitlines()):
            asked = request["asked"]
            turns = asked.get("messages") or asked.get("input") or asked["contents"]
            new = [text for text in texts_in(turns) if text not in seen]
            seen.update(new)
            heard.append("\n".join(new))
            for said in filter(None, map(_OF_GITGATE.search, new)):
                print("<", said[0].strip().replace("\n", "\n  "))
            print(">", request["step"].get("say") or request["step"]["arguments"])
        return heard

    def _claude(self, _):
        self.env |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy"}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        program = native(self._packages, "@anthropic-ai/claude-code-linux-*/claude")
        return [program, "-p", PROMPT, "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]

    def _codex(self, _):
        self.set(
            ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            allow_login_shell = false
            analytics.enabled = false
            features = {{ plugins = false, apps = false, enable_request_compression = false }}
            model_providers.scripted = {{ name = "s", base_url = "{URL}/v1", env_key = "KEY" }}
            """,
        )
        self.env["KEY"] = "dummy"
        return [str(self._packages / ".bin/codex"), "exec", PROMPT]

    def _gemini(self, _):
        auth = {"auth": {"selectedType": "gemini-api-key"}}
        quiet = {"privacy": {"usageStatisticsEnabled": False}, "tools": {"useRipgrep": False}}
        self.set(".gemini/settings.json", {"security": auth, **quiet})
        self.set(".gemini/trustedFolders.json", {str(self.folder): "TRUST_FOLDER"})
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL}
        return [
            str(self._packages / ".bin/gemini"),
            "--yolo",
            "-m",
            "gemini-2.5-flash",
            "-p",
            PROMPT,
        ]

    def _opencode(self, log):
        options = {"baseURL": f"{URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        settings = {
            "model": "scripted/m",
            "provider": {"scripted": provider},
            "permission": "allow",
        }
        self.set(".config/opencode/opencode.json", settings | {"share": "disabled"})
        for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
            self.env[f"OPENCODE_DISABLE_{what}"] = "1"
        self.env["npm_config_offline"] = "true"
        program = native(self._packages, "opencode-linux-*/bin/opencode")
        return ["sh", "-c", _OPENCODE, program, PROMPT, str(log)]


def texts_in(value):
    if isinstance(value, str):
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from texts_in(inner)
