"""The paths that one file's symbols spell."""

import posixpath
import re
from collections import defaultdict

from gitgate.languages.core.facts import Symbol
from gitgate.languages.core.interface import Node, node

LISTS_FOLDER = frozenset({
    *("iterdir", "listdir", "scandir", "walk", "glob", "rglob", "iglob", "readdir", "readdirSync"),
    *("ReadDir", "WalkDir", "Walk", "Glob", "read_dir", "listFiles"),
    *("opendir", "opendirSync", "globSync", "globby", "globbySync", "fg"),
    *("ParseDir", "walkFileTree", "newDirectoryStream", "walk_packages"),
})  # fmt: skip
PATTERNS = "*"

# A text, who holds it, and the files that the same symbol may name, unless it lists a folder.
Mention = tuple[str, Node, tuple[str, ...]]


def mentions_in(path: str, symbols: dict[str, Symbol]) -> dict[str, list[Mention]]:
    """Filed under each text's last part, or under PATTERNS."""
    found = defaultdict(list)
    for name, symbol in symbols.items():
        words, reader = words_of(symbol), node(path, name)
        texts = [word for text in symbol.strings for word in _paths_in(text)]
        if "with_suffix" in words:
            texts += [f"*{text}" for text in symbol.strings if text.startswith(".")]
        if "__file__" in words and words & LISTS_FOLDER and not texts:
            texts.append(posixpath.dirname(path))
        lasts = {text: text.rpartition("/")[2] for text in texts}
        files = () if words & LISTS_FOLDER else tuple({n for n in lasts.values() if "." in n})
        for text, last in lasts.items():
            found[PATTERNS if "*" in last or "?" in last else last].append((text, reader, files))
    return dict(found)


def words_of(symbol: Symbol) -> set[str]:
    return {part for ref in symbol.refs for part in ref.parts}


def _paths_in(text: str) -> list[str]:
    """The paths that a text may be or, as a command line or a URL, may hold."""
    if text.isidentifier():
        return [text]
    words = [word for word in re.split(r"[\s=:]+", text) if "." in word or "/" in word]
    found = []
    for word in dict.fromkeys([text, *words]):
        word = re.sub(r"\{+[^{}]*\}+|%s", "*", word.replace("\\\\", "/"))
        word = re.sub(r"^([.*]*/)+|/+(\*+/?)*$", "", word)
        # `*.json` and `logs/*` name files; `*`, `*.*` and `*_a*` fit too much to say anything.
        if "*" not in word or re.search(r"\w/|\.\w+$", word):
            found.append(word)
    return found
