"""All that differs between the agents: where hooks are set, and how they answer."""

START, BEFORE, AFTER, STOP = "start", "before", "after", "stop"
TIMEOUT = 300  # seconds; every vendor takes a hook that runs out of time for consent


class Vendor:
    """`events` maps a moment to the vendor's name for it and the tools to match.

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
    ) -> None:
        self.settings, self.events, self.replies, self.entry = settings, events, replies, entry
        self.command_key, self.is_nested, self.advice = command_key, is_nested, advice

    def reply(self, moment: str, text: str) -> object:
        values = {"TEXT": text, "EVENT": self.events[moment][0]}

        def filled(form: object) -> object:
            if isinstance(form, dict):
                return {key: filled(value) for key, value in form.items()}
            return values.get(str(form), form)

        return filled(self.replies[moment])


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

VENDORS = {
    "claude": Vendor(
        ".claude/settings.json",
        {
            START: ("SessionStart", ""),
            BEFORE: ("PreToolUse", "Bash"),
            AFTER: ("PostToolUse", "Bash|Edit|MultiEdit|Write|NotebookEdit"),
            STOP: ("Stop", ""),
        },
        _CLAUDE_REPLIES,
        {"type": "command", "timeout": TIMEOUT},
    ),
    "codex": Vendor(
        ".codex/hooks.json",
        {
            START: ("SessionStart", ""),
            BEFORE: ("PreToolUse", "Bash"),
            AFTER: ("PostToolUse", "Bash|apply_patch|Edit|Write"),
            STOP: ("Stop", ""),
        },
        _CLAUDE_REPLIES,
        {"type": "command", "timeout": TIMEOUT},
        advice="Codex skips new hooks until you trust them: open /hooks in it",
    ),
    "cursor": Vendor(
        ".cursor/hooks.json",
        {
            START: ("sessionStart", ""),
            BEFORE: ("beforeShellExecution", ""),
            AFTER: ("postToolUse", ""),
            STOP: ("stop", ""),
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
            START: ("SessionStart", ""),
            BEFORE: ("BeforeTool", "run_shell_command"),
            AFTER: ("AfterTool", "run_shell_command|write_file|replace"),
            STOP: ("AfterAgent", ""),
        },
        {
            START: _CONTEXT,
            BEFORE: {"decision": "deny", "reason": "TEXT"},
            AFTER: _CONTEXT,
            STOP: {"decision": "deny", "reason": "TEXT"},
        },
        {"type": "command", "timeout": TIMEOUT * 1000},
    ),
    "copilot": Vendor(
        ".github/hooks/gitgate.json",
        {
            START: ("sessionStart", ""),
            BEFORE: ("preToolUse", ""),
            AFTER: ("postToolUse", ""),
            STOP: ("agentStop", ""),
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
}
