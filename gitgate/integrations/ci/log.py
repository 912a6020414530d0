"""Keeps other people's text from acting as a workflow command in an Actions log."""

import io
import sys

from gitgate.integrations.ci.job import in_github
from gitgate.views.annotations import defused


class _Guarded(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(defused(text) if isinstance(text, str) else text)
        return len(text)


def guard_log() -> None:
    """From here on, all that this process prints is only text to the runner."""
    for name in ("stdout", "stderr") if in_github() else ():
        stream = getattr(sys, name)
        if stream is getattr(sys, f"__{name}__"):
            stream.flush()
            guarded = _Guarded(stream.buffer, "utf-8", "backslashreplace", write_through=True)
            setattr(sys, name, guarded)


def command(lines: list[str], *, to_stderr: bool) -> None:
    """gitgate's own workflow commands, which go past the guard. The runner reads both streams."""
    stream = sys.stderr if to_stderr else sys.stdout
    stream.flush()
    stream.buffer.write("".join(f"{line}\n" for line in lines).encode())
    stream.buffer.flush()
