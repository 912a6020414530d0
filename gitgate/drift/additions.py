"""Whether two edits of one function clash, or only add separate things to it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_COMMENT = re.compile(r"""^\s*(#(?![\[!])|//|/\*|\*(\s|/|$)).*|\s(#|//)\s[^"'`]*$""")
# What a line sets, as the first group that matches. Any other line stands for itself.
_SETS = re.compile(
    r"""(?:(?:let|const|var|val|mut|final|async|pub|static)\s+)*(?:
      (?:def|function|class|fn|func)\s+(\w+)
    | case\s+(.+?)\s*(?::|->)
    | (?:[A-Za-z_][\w<>\[\],.]*\s+)?([\w.$]+(?:\[[^\]]*\])*)
      \s*(?:(?:[-+*/%|&^?]{0,2}|:)=(?![=>])|:\s|\+\+|--)
    | (@?[\w.$]+\(\s*"[^"]*")
    | ([\w.$]*\b[Ss]et[A-Z_]\w*)\(
    | ("[^"]*")\s*(?::|=>)
    | ([\w:]+)(?:\([^()]*\))?\s*=>
    )""",
    re.VERBOSE,
).match
_ACCUMULATES = re.compile(
    r"""[\w.$]*\b(use|on|once|add\w*Listener|append|push|print\w*|log|debug|info|warn\w*|error)\(
    | [\w.$]+\s*\+=\s*f?[\[("`] | (\w+)\s*=\s*append\(""",
    re.VERBOSE,
).match
_IS_SCRATCH = re.compile(r"(_|err|ok)(, (_|err|ok))*\s*:?=|if (err != nil|!ok) \{").match
_SAYS_NOTHING = re.compile(r"\W*(else|try|break|continue|pass|return|finally)?\W*").fullmatch
_LONGEST = 5000  # lines; comparing takes their number squared


def edits_clash(base: list[str], ours: list[str], theirs: list[str]) -> str:
    """How they do, as the end of a sentence; "" if they do not. Each is a version's lines."""
    if not (base and ours and theirs) or max(map(len, (base, ours, theirs))) > _LONGEST:
        return ", differently"
    (we_alter, we_set), (they_alter, they_set) = _edit(base, ours), _edit(base, theirs)
    if we_alter and they_alter:
        return ", differently"
    return next((f", and both set {name}" for name in we_set if name in they_set), "")


def _edit(before: list[str], after: list[str]) -> tuple[bool, list[str]]:
    """Whether it alters existing code, and what its new lines set."""
    old, new = _without_comments(before), _without_comments(after)
    matcher = SequenceMatcher(None, list(map(_plain, old)), list(map(_plain, new)), autojunk=False)
    alters, subjects = False, list[str]()
    for action, _, _, start, end in matcher.get_opcodes():
        alters |= action in ("replace", "delete")
        subjects += _subjects(new[start:end]) if action != "equal" else ()
    return alters, subjects


def _without_comments(lines: list[str]) -> list[str]:
    return [code for line in lines if (code := _COMMENT.sub("", line[:1000]).rstrip())]


def _plain(line: str) -> str:
    """An item that is no longer last gains a comma."""
    return line.expandtabs().rstrip(",;")


def _subjects(lines: list[str]) -> Iterator[str]:
    """Of the outermost statements only: what a new branch or function sets is its own."""
    telling = [line for line in lines if not _SAYS_NOTHING(line)]
    indents = [len(line) - len(line.lstrip()) for line in telling]
    for place, line in enumerate(map(str.strip, telling)):
        if indents[place] > min(indents[: place + 1]):
            continue
        if line.endswith("(") and telling[place + 1 :]:  # Its arguments are on the next lines.
            line += telling[place + 1].strip()
        line = line.replace("'", '"')
        if _IS_SCRATCH(line):
            continue
        if not _ACCUMULATES(line) and (match := _SETS(line)):
            subject = next(filter(None, match.groups()))
            yield subject + ")" * ("(" in subject and ")" not in subject)
        elif not line.startswith("@"):  # A bare decorator is only part of what follows.
            yield _plain(line)
