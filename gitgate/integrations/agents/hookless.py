"""Stands in for git's hooks, which Gemini's shell turns off.

Turning them on again would undo that safeguard, and change what the user is asked to allow.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from gitgate.claims.steps import expanded, steps_of, words_of_other_steps
from gitgate.closure import closure
from gitgate.git.repo import Repo
from gitgate.integrations.agents import shell
from gitgate.integrations.githooks import Ruling, prepare_commit
from gitgate.integrations.managers import script_text
from gitgate.languages.core.syntax import parser, text

_PUSHES = re.compile(r"""(?m)^(?!\s*(#|//)).*\bgit['",\s\[]+(-C \S+ )?push\b""").search
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts")
_LONGEST = 50_000  # characters of a script that is searched for others that it starts
_RULES = re.compile(r"(?m)^([^\s:=#][^:=\n]*):(?!=)(.*)\n((?:\t.*\n?)*)").findall


def pushes_in_a_script(line: str, folder: Path) -> bool:
    """Whether a file, a package's script or a rule of make's that the line runs has a push."""

    def read(path: str) -> bytes | None:
        return os.fsencode(script_text(folder / path)) or None

    def started_by(script: str) -> Iterator[str]:
        for step in expanded(steps_of(script), (), read):
            if step.tool[0] == "make":
                yield from _recipes(script_text(folder / step.folder / "Makefile"), step.tool[1:])
            yield from [shlex.join(step.words)] if step.tool[0] == "git" and script != line else ()
        for path in words_of_other_steps(script, (), read):
            if (code := script_text(folder / path)).startswith("#!") or path.endswith(_SCRIPTS):
                yield code

    # The line's own pushes are judged for what they are.
    own = {shlex.join(step.words) for step in steps_of(line)}
    called = (shlex.join(step.words) for step in expanded(steps_of(line), (), read))
    first = [*started_by(line), *(step for step in called if step not in own)]
    found = closure(first, lambda code: started_by(code) if len(code) < _LONGEST else ())
    return any(map(_PUSHES, found))


def _recipes(makefile: str, goals: tuple[str, ...]) -> list[str]:
    rules = [(names.split(), needs.split(), recipe) for names, needs, recipe in _RULES(makefile)]
    first: list[str] = next((names for names, _, _ in rules if not names[0].startswith(".")), [])
    named = [goal for goal in goals if not goal.startswith("-") and "=" not in goal] or first
    made = set(closure(named, lambda goal: (n for r in rules if goal in r[0] for n in r[1])))
    return [re.sub(r"(?m)^\t[@-]*", "", r[2]) for r in rules if not made.isdisjoint(r[0])]


def stays_on_the_work(repo: Repo, line: str, folder: str) -> bool:
    """Whether git keeps to this worktree and its commits. Other work has another base."""
    for step in (step for step in shell.commands(line, folder) if step.words[0] == "git"):
        place = Path(step.folder)
        root = next((one for one in (place, *place.parents) if (one / ".git").exists()), None)
        is_new_branch = len(step.words) == 4 and step.words[2] in ("-b", "-c")
        leaves = {"switch", "checkout"} & {*step.words} and not is_new_branch
        if leaves or root != repo.folder or shell.UNKNOWN in step.folder:
            return False
    return True


def with_trailers(repo: Repo, line: str) -> str | Ruling:
    """The line with gitgate's trailers given to each `git commit`, or the refusal of that."""
    source = line.encode()
    commits = list(_commit_words(parser("bash").parse(source).root_node))
    if not (commits and repo.config("gitgate.python")):
        return line
    with tempfile.TemporaryDirectory(prefix="gitgate-") as folder:
        (message := Path(folder, "message")).write_text("A commit\n")
        if refusal := next(prepare_commit(repo, message, may_refuse=True, is_new=False), None):
            return refusal
        trailers = [t for t in message.read_text().splitlines()[2:] if t not in line]
    flags = "".join(f" --trailer {shlex.quote(trailer)}" for trailer in trailers).encode()
    for word in reversed(commits):
        source = source[: word.end_byte] + flags + source[word.end_byte :]
    return source.decode()


def _commit_words(node: Node) -> Iterator[Node]:
    words = node.named_children[:2] if node.type == "command" else []
    if list(map(text, words)) == ["git", "commit"]:
        yield words[1]
    elif not node.has_error:
        for child in node.named_children:
            yield from _commit_words(child)
