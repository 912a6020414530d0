"""The paths that one file's symbols spell, and which of its symbols list files."""

import posixpath
import re
from collections import defaultdict

from gitgate.languages.core.facts import Symbol

LISTS_FOLDER = frozenset({
    *("iterdir", "listdir", "scandir", "walk", "glob", "rglob", "iglob", "readdir", "readdirSync"),
    *("ReadDir", "WalkDir", "Walk", "Glob", "read_dir", "listFiles"),
    *("opendir", "opendirSync", "globSync", "globby", "globbySync", "fg"),
    *("ParseDir", "walkFileTree", "newDirectoryStream", "walk_packages"),
})  # fmt: skip
READS_SOURCE = frozenset({"getsource", "getsourcelines", "getsourcefile"})
# A child process or a library searches too, if it is told one of these.
is_a_search = re.compile(r"\b(ls-files|ls-tree|grep|rg|mkdocs|sphinx)\b|/\.\.\.$").search
_SPAWNS = frozenset({
    *("subprocess", ":subprocess", "execSync", "execFileSync", "spawnSync", "execa"),
    *("Command", "Load"),
})  # fmt: skip
PATTERNS = "*"

# A text, the symbol that holds it, and the files that this may name, unless it lists a folder.
Mention = tuple[str, str, tuple[str, ...]]


def mentions_in(
    path: str, symbols: dict[str, Symbol], spelled: dict[str, set[str]]
) -> dict[str, list[Mention]]:
    """Filed under each text's last part, or under PATTERNS. `spelled` is each one's words."""
    found = defaultdict(list)
    for name, symbol in symbols.items():
        words = spelled[name]
        texts = [word for text in symbol.strings for word in _paths_in(text)]
        if "with_suffix" in words:
            texts += [f"*{text}" for text in symbol.strings if text.startswith(".")]
        if "__file__" in words and words & LISTS_FOLDER and not texts:
            texts.append(posixpath.dirname(path))
        lasts = {text: text.rpartition("/")[2] for text in texts}
        files = () if words & LISTS_FOLDER else tuple({n for n in lasts.values() if "." in n})
        for text, last in lasts.items():
            found[PATTERNS if "*" in last or "?" in last else last].append((text, name, files))
    return dict(found)


def lists_files(symbol: Symbol, words: set[str]) -> bool:
    is_search = not _SPAWNS.isdisjoint(words) and any(map(is_a_search, symbol.strings))
    return is_search or not (words.isdisjoint(LISTS_FOLDER) and words.isdisjoint(READS_SOURCE))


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
