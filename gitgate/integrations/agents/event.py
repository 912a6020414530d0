"""An agent's event, whichever vendor wrote it. Some run each other's hooks, so all are read."""

import json
import os

from gitgate.integrations.agents.vendors import AFTER, BEFORE, START, STOP, VENDORS

_MOMENTS = {name: moment for v in VENDORS.values() for name, (moment, _) in v.events.items()}
# An event with no name, as Copilot's are, is known by the first of these keys that they have.
_TELLTALES = {
    **dict.fromkeys(("toolResult", "tool_response", "tool_output", "output"), AFTER),
    "error": "",
    **dict.fromkeys(("toolName", "tool_name", "command"), BEFORE),
    **dict.fromkeys(("stopReason", "stop_hook_active", "loop_count"), STOP),
    "source": START,
}
_SHELL_TOOLS = (
    *("bash", "shell", "powershell", "monitor", "exec_command", "local_shell"),
    *("run_shell_command", "run_in_terminal", "send_to_terminal"),
)
_FOLDER_KEYS = ("workdir", "dir_path", "directory", "working_directory", "cwd")
_EDITING = ("edit", "write", "replace", "patch", "create", "delete")


class Event:
    """`moment` is "" for an event that is none of gitgate's business."""

    def __init__(self, raw: bytes) -> None:
        fields = _object(raw.decode(errors="replace"))
        self.name = name = _text(fields, "hook_event_name", "hookEventName")
        unnamed = next((moment for key, moment in _TELLTALES.items() if key in fields), "")
        self.moment = _MOMENTS.get(name, "") if name else unnamed
        self.session = _text(fields, "session_id", "sessionId", "conversation_id")
        self.subagent = _text(fields, "agent_id")
        self.lacks_git_hooks = name == "BeforeTool"  # Gemini's shell turns them off.
        self.is_resumed = fields.get("source") in ("resume", "compact")
        self.may_continue = not (
            fields.get("stop_hook_active")
            or fields.get("loop_count")
            or fields.get("status") in ("aborted", "error")
        )
        tool = _text(fields, "tool_name", "toolName").lower()
        self.is_edit = any(word in tool for word in _EDITING) and "todo" not in tool
        is_shell = tool in _SHELL_TOOLS or (self.moment == BEFORE and not tool)
        given = fields.get("tool_input", fields.get("toolArgs", fields))
        self.arguments: dict[str, object] = {}
        self.command = ""
        try:
            given = (
                _object(given)
                if isinstance(given, str) and (is_shell or given[:1] == "{")
                else given
            )
            self.arguments = given if isinstance(given, dict) else {}
            is_socket = tool == "monitor" and "command" not in self.arguments
            self.command = _command(self.arguments) if is_shell and not is_socket else ""
        except ValueError:
            if is_shell and self.moment == BEFORE:  # Nothing else is gated.
                raise
        roots = fields.get("workspace_roots")
        root = str(roots[0]) if isinstance(roots, list) and roots else ""
        inner = _text(self.arguments, *_FOLDER_KEYS)
        outer = _text(fields, "cwd") or root
        self.folder = os.path.abspath(os.path.join(outer, inner if given is not fields else ""))


def _command(arguments: dict[str, object]) -> str:
    command = arguments.get("command", arguments.get("cmd"))
    if command is None:
        raise ValueError("it names no command")
    if isinstance(command, list):
        return " ".join("'" + str(word).replace("'", "'\\''") + "'" for word in command)
    if not isinstance(command, str):
        raise ValueError("its command is not text")
    return command


def _text(fields: dict[str, object], *keys: str) -> str:
    return next((value for key in keys if isinstance(value := fields.get(key), str) and value), "")


def _object(text: str) -> dict[str, object]:
    value = json.loads(text.removeprefix("\ufeff"))
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value
