"""For a runner with no recorder: its part of what is owed, and the command that runs just that."""

import os
import posixpath
import re
import shlex
from dataclasses import dataclass, replace

from gitgate.cache.snapshot import Snapshot
from gitgate.evidence.cones import Overlap, is_closed
from gitgate.graph.changes import Delta
from gitgate.graph.selection import Selection
from gitgate.languages.core.interface import Invocation, Language
from gitgate.languages.registry import language_of
from gitgate.languages.roles import is_prose
from gitgate.trees import is_under

# One command, perhaps in another folder and with variables set. Anything else runs whole.
_SIMPLE = re.compile(
    r"""(?P<cd>cd\s+(?P<folder>[\w./@-]+)\s*&&\s*)?(?P<variables>(?:\w+=[\w./:,=@+-]*\s+)*)
    (?P<words>(?:[^;&|<>()`$\\\n'"*?~{}#[]|'[^']*'|"[^"$`\\]*")+)""",
    re.VERBOSE,
)
_SET_LINTS = (".rs", "Cargo.toml", ".cargo/config", ".cargo/config.toml")
_DENIES = re.compile(
    rb"""((deny|forbid)\s*\([^)]*|-D[ ",]*)(warnings|unused|dead.code)|= *"(deny|forbid)\b"""
).search
_LONGEST = 100_000  # characters; Linux passes no longer argument to a shell


@dataclass(frozen=True)
class Part:
    is_owed: bool
    tests: tuple[str, ...] = ()  # none, where the whole command or only a build is owed
    command: str | None = None  # where it is not the verifier's own


def owed_part(command: str, base: Snapshot, patch: Delta, since: Delta) -> Part:
    """What a pass of this work still owes, by the cones alone."""
    tree = patch.new
    if not is_narrowed_by_cones(command, tree):
        scripts = (p for p in tree.sources if (one := language_of(p)) and not one.rules.narrow)
        paths = [path for path in since.paths if not is_prose(path)]
        if paths and not is_closed(tree, [*paths, *scripts]):
            return Part(True)
    owed = Overlap(base, patch, since.old).observers()
    if rust := _denying_unused_code(command, patch, since):
        owed = replace(owed, languages=owed.languages | {rust})
    if owed.everything and not owed.unlisted:
        return Part(True)
    if match := _SIMPLE.fullmatch(command.strip()):
        for language in tree.languages:
            if part := _of_language(language, match, owed, tree):
                return part
    if owed.everything or any(language.is_compiled for language in owed.languages):
        return Part(True, () if owed.everything else owed.tests)
    return Part(bool(owed.tests), owed.tests)


def _denying_unused_code(command: str, patch: Delta, since: Delta) -> Language | None:
    """Rust, if its build may fail because each side removed one of an item's last two uses."""
    tree = patch.new
    if not all(any(path.endswith(".rs") for path in delta.paths) for delta in (patch, since)):
        return None
    settings = (tree.read(path) or b"" for path in tree.files if path.endswith(_SET_LINTS))
    texts = os.fsencode(f"{command} {os.environ.get('RUSTFLAGS', '')}"), *settings
    return language_of("lib.rs") if any(map(_DENIES, texts)) else None


def is_narrowed_by_cones(command: str, tree: Snapshot) -> bool:
    """Whether the command is a runner of a language that has no recorder."""
    match = _SIMPLE.fullmatch(command.strip())
    return bool(
        match and any(_of_language(one, match, Selection(), tree) for one in tree.languages)
    )


def _of_language(
    language: Language, command: re.Match[str], owed: Selection, tree: Snapshot
) -> Part | None:
    """None if the command is not one of this language's runners."""
    folder = posixpath.normpath(command["folder"] or ".")
    invocation = Invocation(tuple(shlex.split(command["words"])), "" if folder == "." else folder)
    if folder.startswith(("..", "/")) or not language.rules.narrow:
        return None
    paths = ((test, test.partition("::")[0]) for test in owed.exact or owed.tests)
    tests = tuple(test for test, path in paths if language_of(path) in (language, None))
    commands = language.rules.narrow(invocation, tests, tree)
    if commands is None:
        return None
    sources = [path for path in tree.sources if language_of(path) is language]
    if any(is_under(path, other) for other in owed.unlisted for path in sources):
        return Part(True)
    if not commands or not (tests or language in owed.languages):
        return Part(False)
    steps = (command["variables"] + shlex.join(words) for words in commands)
    narrowed = (command["cd"] or "") + " && ".join(steps)
    is_whole = commands == [invocation.words] or len(narrowed) > _LONGEST
    return Part(True, tests, None if is_whole else narrowed)
