"""All that differs between the agents: where hooks are set, and how they answer."""

START, BEFORE, AFTER, STOP = "start", "before", "after", "stop"
TIMEOUT = 300  # seconds; every vendor takes a hook that runs out of time for consent


class Vendor:
    """`events` maps each of the vendor's events to its moment and the tools to match.

    In `replies`, "TEXT" and "EVENT" stand for what is said and for the event's name.
    """

    def __init__(
        self,
        settings: str,
        events: dict[str, tuple[str, str]],
        replies: dict[str, dict[str, object]],
        entry: dict[str, object],
        *,
        command_key: str = "command",
        is_nested: bool = True,
        advice: str = "",
        shares_settings: bool = False,
    ) -> None:
        self.settings, self.events, self.replies, self.entry = settings, events, replies, entry
        self.command_key, self.is_nested, self.advice = command_key, is_nested, advice
        self.shares_settings = shares_settings  # Linked worktrees get the main one's.

    def reply(self, moment: str, name: str, text: str) -> object:
        own = next(event for event, (its, _) in self.events.items() if its == moment)
        values = {"TEXT": text, "EVENT": name if name in self.events else own}

        def filled(form: object) -> object:
            if isinstance(form, dict):
                return {key: filled(value) for key, value in form.items()}
            return values.get(str(form), form)

        return filled(self.replies[moment])


def rewriting(event: str, arguments: dict[str, object]) -> object:
    """The reply that has Gemini call its tool with other arguments."""
    return {"hookSpecificOutput": {"hookEventName": event, "tool_input": arguments}}


_CONTEXT: dict[str, object] = {
    "hookSpecificOutput": {"hookEventName": "EVENT", "additionalContext": "TEXT"}
}
_DENY: dict[str, object] = {"permissionDecision": "deny", "permissionDecisionReason": "TEXT"}
_BLOCK: dict[str, object] = {"decision": "block", "reason": "TEXT"}
_CLAUDE_REPLIES: dict[str, dict[str, object]] = {
    START: _CONTEXT,
    BEFORE: {"hookSpecificOutput": {"hookEventName": "EVENT", **_DENY}},
    AFTER: _CONTEXT,
    STOP: _BLOCK,
}

_CLAUDE_SHELLS = "Bash|PowerShell|Monitor"
_CLAUDE_EVENTS = {
    "SessionStart": (START, ""),
    "PreToolUse": (BEFORE, _CLAUDE_SHELLS),
    "PostToolUse": (AFTER, f"{_CLAUDE_SHELLS}|Edit|MultiEdit|Write|NotebookEdit"),
    "PostToolUseFailure": (AFTER, _CLAUDE_SHELLS),  # A command that fails may have edited too.
    "Stop": (STOP, ""),
    "SubagentStop": (STOP, ""),
}
# VS Code runs Copilot's hooks, and is known by the names of its events.
VS_CODE = Vendor(
    "",
    _CLAUDE_EVENTS,
    {
        START: _CONTEXT | {"additionalContext": "TEXT"},
        BEFORE: _CLAUDE_REPLIES[BEFORE] | _DENY,
        AFTER: _CONTEXT | {"additionalContext": "TEXT"},
        STOP: {"hookSpecificOutput": {"hookEventName": "EVENT", **_BLOCK}, **_BLOCK},
    },
    {},
)

VENDORS = {
    "claude": Vendor(
        ".claude/settings.json",
        _CLAUDE_EVENTS,
        _CLAUDE_REPLIES,
        {"type": "command", "timeout": TIMEOUT},
    ),
    "codex": Vendor(
        ".codex/hooks.json",
        {
            "SessionStart": (START, ""),
            "PreToolUse": (BEFORE, "Bash"),
            "PostToolUse": (AFTER, "Bash|apply_patch|Edit|Write"),
            "Stop": (STOP, ""),
        },
        _CLAUDE_REPLIES,
        {"type": "command", "timeout": TIMEOUT},
        advice="Codex skips new hooks until you trust them: open /hooks in it",
        shares_settings=True,
    ),
    "cursor": Vendor(
        ".cursor/hooks.json",
        {
            "sessionStart": (START, ""),
            "beforeShellExecution": (BEFORE, ""),
            "postToolUse": (AFTER, ""),
            "stop": (STOP, ""),
        },
        {
            START: {"additional_context": "TEXT"},
            BEFORE: {"permission": "deny", "user_message": "TEXT", "agent_message": "TEXT"},
            AFTER: {"additional_context": "TEXT"},
            STOP: {"followup_message": "TEXT"},
        },
        {"timeout": TIMEOUT},
        is_nested=False,
    ),
    "gemini": Vendor(
        ".gemini/settings.json",
        {
            "SessionStart": (START, ""),
            "BeforeTool": (BEFORE, "run_shell_command"),
            "AfterTool": (AFTER, "run_shell_command|write_file|replace"),
            "AfterAgent": (STOP, ""),
        },
        {
            START: _CONTEXT,
            BEFORE: {"decision": "deny", "reason": "TEXT"},
            AFTER: _CONTEXT,
            STOP: {"decision": "deny", "reason": "TEXT"},
        },
        {"type": "command", "timeout": TIMEOUT * 1000},
        advice="Gemini reads these only when it starts in this folder; --user covers any folder",
    ),
    "copilot": Vendor(
        ".github/hooks/gitgate.json",
        {
            "sessionStart": (START, ""),
            "preToolUse": (BEFORE, ""),
            "postToolUse": (AFTER, ""),
            "agentStop": (STOP, ""),
        },
        {
            START: {"additionalContext": "TEXT"},
            BEFORE: _DENY,
            AFTER: {"additionalContext": "TEXT"},
            STOP: _BLOCK,
        },
        {"type": "command", "timeoutSec": TIMEOUT},
        command_key="bash",
        is_nested=False,
    ),
    # It has plugins and no hooks. gitgate's plugin speaks as Claude Code does.
    "opencode": Vendor(".opencode/plugins/gitgate.js", _CLAUDE_EVENTS, _CLAUDE_REPLIES, {}),
}
