"""A model that follows a script, on loopback, in the protocols of four vendors.

It is run as a program, with the agent as its child, so that both share one network namespace.

usage: model.py PLAN.json REQUESTS.jsonl
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8400


def responses(step, name):
    """OpenAI's Responses, for Codex."""
    item = {"type": "message", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": step.get("say")}]
    if "tool" in step:
        item = {"type": "function_call", "call_id": name, "name": step["tool"]}
        item["arguments"] = json.dumps(step["arguments"])
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def completions(step, name):
    """OpenAI's Chat Completions, for OpenCode."""
    delta, reason = {"content": step.get("say")}, "stop"
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
        delta = {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}
        reason = "tool_calls"
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}]


def contents(step, name):
    """Google's, for Gemini CLI."""
    part = {"text": step.get("say")}
    if "tool" in step:
        part = {"functionCall": {"name": step["tool"], "args": step["arguments"]}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def messages(step, name):
    """Anthropic's, for Claude Code."""
    block, reason = {"type": "text", "text": ""}, "end_turn"
    delta = {"type": "text_delta", "text": step.get("say")}
    if "tool" in step:
        block, reason = (
            {"type": "tool_use", "id": name, "name": step["tool"], "input": {}},
            "tool_use",
        )
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": name, "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


PROTOCOLS = {
    "/responses": responses,
    "/chat/completions": completions,
    ":streamGenerateContent": contents,
    "/v1/messages": messages,
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        protocol = next((one for end, one in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            return self.send_error(404)
        step, server = {"say": "Done."}, self.server
        if asked.get("tools"):  # A request without them is for a title or the like.
            step = server.steps.pop(0) if server.steps else step
            print(json.dumps({"asked": asked, "step": step}), file=server.log, flush=True)
        if "meanwhile" in step:
            subprocess.run(["sh", "-ec", step["meanwhile"]], check=True)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in protocol(step, f"call_{len(server.steps)}"):
            kind = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{kind}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def main():
    plan = json.loads(Path(sys.argv[1]).read_text())
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server, open(sys.argv[2], "w") as log:
        server.steps, server.log = plan["steps"], log
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return subprocess.run(plan["command"], env=plan["env"], timeout=100).returncode


if __name__ == "__main__":
    sys.exit(main())
