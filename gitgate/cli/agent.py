"""`gitgate hook AGENT`. It runs around every tool call, so it does without click."""

import json
import os
import sys

from gitgate.integrations.agents.event import Event
from gitgate.integrations.agents.triage import needs_a_look
from gitgate.integrations.agents.vendors import VENDORS, VS_CODE, rewriting


def hook(agent: str) -> int:
    """Answers an event. To allow, it prints nothing: a yes would skip the user's own prompt."""
    try:
        if not sys.stdin or sys.stdin.isatty():
            raise ValueError("there is none")
        event = Event(sys.stdin.buffer.read())
    except (ValueError, RecursionError) as error:
        print(f"error: cannot read {agent}'s event on standard input: {error}", file=sys.stderr)
        print(f"hint: gitgate init --agent {agent} has the agent send it", file=sys.stderr)
        return 2
    if not needs_a_look(event):
        os._exit(0)  # Nothing is open or buffered, and a tidy exit is a fifth of the cost.

    import gc

    from gitgate.integrations.agents.respond import respond

    gc.set_threshold(200_000, 50, 100)
    words, remark, command = respond(event)
    vendor = VS_CODE if agent == "copilot" and event.name in VS_CODE.events else VENDORS[agent]
    if words:
        print(json.dumps(vendor.reply(event.moment, event.name, words)))
    if command:
        print(json.dumps(rewriting(event.name, event.arguments | {"command": command})))
    if remark:
        print(remark, file=sys.stderr)
    return 0
