"""Reads a verifier's shell line as steps: which programs it starts, and in which folders.

Nothing here decides that a test passed. What is not understood counts as an unknown program.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from itertools import dropwhile
from typing import NamedTuple

from gitgate.claims.manifests import Read, inside, scripts_of

NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PUNCTUATION = "();<>|&\n"
_LAUNCHER = re.compile(
    r"""(\w+=\S*|env|exec|time|cross-env|!
    | (uv|poetry|pdm|pipenv)\ run(\ --(extra|group|with|package|python|env-file)\ \S+|\ -\S*)*
    | (npx|npm\ exec|pnpm\ exec|yarn\ exec)(\ -\S*)*
    | node(\ --\S+)*(?=\ \S*/(jest|vitest)(\.m?js)?(\ |$))
    | \S*coverage\ run(\ --\S+)*(\ -m)?
    | \S*python[\d.]*(\ -[WX]\ \S+|\ -[^m\s]\S*)*(\ -m|(?=\ \S*manage\.py))
    )\ """,
    re.VERBOSE,
)
_READS_NOTHING = ("true", ":", "echo", "export", "set", "unset", "exit", "sleep", "tee", "mkdir")
_RUNS_TESTS = re.compile(
    r"""(py\.?test|unittest|(manage\.py|django|django-admin)\ test|coverage\ (report|xml|html)
    | (vitest|jest)(\.m?js)?|mocha|ava|node(\ \S+)*\ --test
    | gotestsum|go(\ -C\ \S+)?\ (test|build)|cargo(\ [+-]\S+)*\ (t|test|nextest|build|check)
    | (mvnw?|gradlew?)(\ \S+)*\ \S*test)(\ |$)""",
    re.VERBOSE,
).match
_JVM_BUILDS = ("pom.xml", "build.gradle", "build.gradle.kts")
_CHECKS_LAYOUT = re.compile(rb"(?i)checkstyle|spotless|format|ktlint|license-maven|fmt-").search
_IN_WORKSPACES = re.compile(r"-r|--recursive|-F|-ws?|--(filter|workspaces?)(=.*)?").fullmatch
_TAKES_VALUE = ("-F", "--filter", "-w", "--workspace")
_DEEPEST = 5  # scripts that call scripts


class Step(NamedTuple):
    folder: str  # from the repository's root
    words: tuple[str, ...]

    @property
    def tool(self) -> tuple[str, ...]:
        """The words less launchers such as `uv run` and `python -m`, and the program's folder."""
        words = self.words
        while launcher := _LAUNCHER.match(" ".join(re.sub(r"\s", "_", w) for w in words)):
            words = words[launcher[0].count(" ") :]
        return (posixpath.basename(words[0]), *words[1:])

    @property
    def reads_nothing(self) -> bool:
        return self.tool[0] in _READS_NOTHING or self.tool == ("cat",)


def steps_of(line: str, folder: str = "") -> list[Step]:
    text = line.replace("\\\n", " ").replace("`", " ; ")
    lexer = shlex.shlex(re.sub(r"(?<=\s)\d(?=>)", "", text), None, True, _PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        return [Step(folder, ("sh", "-c", line))]
    steps: list[Step] = []
    words: list[str] = []
    outer: list[str] = []  # the folders that subshells were entered from
    for token in tokens:
        if token.strip(_PUNCTUATION) or not token:
            words.append(token)
        elif "<" in token or ">" in token:
            next(tokens, None)
        else:
            if words[:1] == ["cd"]:
                folder = inside(folder, words[-1])
            elif words:
                steps.append(Step(folder, tuple(words)))
            words = []
            outer += [folder] * token.count("(")
            folder = outer.pop() if ")" in token and outer else folder
    return steps


def expanded(steps: list[Step], files: Collection[str], read: Read, depth: int = 0) -> list[Step]:
    """The steps, with each call of a package's script replaced by what that runs."""
    found: list[Step] = []
    for step in steps:
        scripts = list(_called(step, files, read)) if depth < _DEEPEST else []
        inner = [one for folder, line in scripts for one in steps_of(line, folder)]
        found += expanded(inner, files, read, depth + 1) if scripts else [step]
    return found


def _called(step: Step, files: Collection[str], read: Read) -> Iterator[tuple[str, str]]:
    manager, *words = step.tool
    if manager not in NODE_MANAGERS:
        return
    values = {index + 1 for index, word in enumerate(words) if word in _TAKES_VALUE}
    plain = (w for i, w in enumerate(words) if not w.startswith("-") and i not in values)
    name = next(dropwhile(("run", "run-script").__contains__, plain), "")
    folders = [step.folder]
    if any(map(_IN_WORKSPACES, words)):
        manifests = (path for path in files if path.endswith("/package.json"))
        folders = [f for f in map(posixpath.dirname, manifests) if f != step.folder]
    elif any(word.startswith(("--prefix", "--dir", "--cwd", "-C")) for word in words):
        return
    for folder in folders:
        if name in (scripts := scripts_of(read, folder)):
            hooks = (f"pre{name}", name, f"post{name}")
            yield from ((folder, scripts[hook]) for hook in hooks if hook in scripts)


def test_steps(command: str, files: Collection[str], read: Read) -> list[Step]:
    steps = expanded(steps_of(command), files, read)
    return [s for s in steps if _RUNS_TESTS(" ".join(s.tool)) and s.tool[0] != "coverage"]


def words_of_other_steps(command: str, files: Collection[str], read: Read) -> Iterator[str]:
    """The scripts that the steps which are no test runners may start, which may start one."""
    for step in expanded(steps_of(command), files, read):
        if step.tool[0].startswith(("node", "tsx", "python", "sh", "bash")) or "/" in step.words[0]:
            is_runner = _RUNS_TESTS(" ".join(step.tool))
            yield from () if is_runner else (inside(step.folder, word) for word in step.words)


def runs_only_tests(command: str, files: Collection[str], read: Read) -> bool:
    """False if a step may look at any file in any way, as a linter or a generator does."""
    for step in expanded(steps_of(command), files, read):
        if not (step.reads_nothing or _RUNS_TESTS(" ".join(step.tool))):
            return False
        if step.tool[0].startswith(("mvn", "gradle")):
            builds = (path for path in files if path.endswith(_JVM_BUILDS))
            if any(_CHECKS_LAYOUT(read(path) or b"") for path in builds):
                return False
    return True
