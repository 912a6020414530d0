"""References that no import states: strings, computed imports, subprocesses and frameworks."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import filter as matching
from fnmatch import fnmatchcase
from functools import lru_cache

from gitgate.languages.core.facts import Ref, Use
from gitgate.languages.core.interface import (
    EVERYTHING,
    IMPORTED,
    UNNAMED_MEMBER,
    USES_A_LIBRARY,
    ConditionalEdge,
    Node,
    code_node,
    member_node,
    package_node,
)
from gitgate.languages.python import vocabulary
from gitgate.languages.python.libraries import LIBRARY
from gitgate.languages.python.names import Found, Is, Names
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import GIVEN, HERE
from gitgate.trees import folders_above, is_under

# Ends of weak edges. A name that is only passed along is one of the strings that the observer
# reaches, or a word in a data file that it names.
MEMBER_BY_NAME = Node("", "<a member looked up by a given name>")
IN_DOCTEST = Node("", "<a doctest>")
RUNS_DOCTESTS = Node("", "<a doctest runner>")
NAMES_PYTHON = Node("", "<a mention of Python>")
MODULE_OBJECT = "<module object>"  # whose attributes are reached as an object's members are
_SET_APART = re.compile(r"docs?|examples?|\w*bench(marks)?")
IN_TESTS = re.compile(r"(^|/)(tests?/|test_|conftest)")
_DATA = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".txt", ".xml")
_MOST_DATA_FILES, _MOST_DATA_BYTES = 20, 100_000
_DOTTED = re.compile(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+")
_CLASS_NAME = re.compile(r"(\w+\.)?([A-Z][a-z]\w*)")


def class_name_node(name: str) -> Node:
    """Any class of this name, as ORMs and serialisers look them up."""
    return Node("", f"<class named {name}>")


def module_by_name(package: str) -> Node:
    return Node("", f"<a module imported by a given name in {package or '.'}>")


def unknown_program(package: str) -> Node:
    return Node("", f"<a child process in {package or '.'}>")


class Widening:
    def __init__(self, names: Names, project: Project) -> None:
        self._names = names
        self._project = project
        tree = names.tree
        data = (path for path in tree.plain.files if path.endswith(_DATA))
        self._data = tree.table("data files", dict.fromkeys(data))
        self._words_in = tree.memo(self._words_in_data)
        self.of_string = tree.memo(self._of_string, is_brief=True)

    def is_apart(self, path: str) -> bool:
        """Whether a file is among the docs, examples or benchmarks, which no product loads."""
        folders = (f for f in folders_above(path) if _SET_APART.fullmatch(posixpath.basename(f)))
        return any(not self._names.modules.is_package(posixpath.dirname(f)) for f in folders)

    def whole_module(self, stem: str) -> Node:
        file = self._names.modules.files[stem]
        return Node(file, EVERYTHING) if file else code_node(stem)

    def module_object(self, stem: str) -> Node:
        file = self._names.modules.files[stem]
        return Node(file, MODULE_OBJECT) if file else code_node(stem)

    def if_given(
        self, path: str, user: Node, text: str, is_test_code: bool
    ) -> Iterator[ConditionalEdge]:
        """What a text reaches only where it may be passed on, whole or in parts, as a name."""
        if re.fullmatch(r"_?[a-z]\w+_\*\w*|\*_[a-z]\w+", text):
            yield ConditionalEdge(MEMBER_BY_NAME, user, member_node(text))
        if _DOTTED.fullmatch(text):
            members = self.members_of(self.dotted(path, text.replace(":", ".")))
            yield from (ConditionalEdge(LIBRARY, user, member) for member in members)
        has_parts = is_test_code or _DOTTED.fullmatch(text)  # a template, or a command line
        words = _words(text) - {text} if has_parts else set()
        if text.endswith(_DATA):
            words |= self._words_in(text)
        for word in words:
            yield ConditionalEdge(
                MEMBER_BY_NAME, user, UNNAMED_MEMBER if word == "*" else member_node(word)
            )
            if text.endswith(_DATA) and (
                word == "*" or self._names.modules.inside_package(word.partition(".")[0])
            ):
                triggers = [module_by_name(self._names.tree.package_of(path))]
                triggers += [USES_A_LIBRARY] * (not word.isidentifier())
                steps = self.whole_package(path) if word == "*" else self.made_from(path, word)
                yield from (
                    ConditionalEdge(trigger, user, step) for step in steps for trigger in triggers
                )

    def _words_in_data(self, name: str) -> set[str]:
        """The names in the data files that a path or glob fits; `*` if that is too much."""
        files = matching(self._data, "*" + posixpath.basename(name))
        texts = [self._names.tree.read(file) for file in files[:_MOST_DATA_FILES]]
        if len(files) > _MOST_DATA_FILES or sum(map(len, texts)) > _MOST_DATA_BYTES:
            return {"*"}
        text = b" ".join(texts).decode(errors="replace")
        return _words(text) | {match[0].replace(":", ".") for match in _DOTTED.finditer(text)}

    def whole_package(self, path: str) -> list[Node]:
        return [code_node(self._names.tree.package_of(path))]

    def loaded(self, stem: str) -> list[Node]:
        """Importing a module runs it and the packages above it."""
        files = (self._names.modules.files.get(part) for part in (stem, *folders_above(stem)))
        return [Node(file, IMPORTED) for file in files if file]

    def dotted(self, path: str, name: str) -> Found:
        """A name given as text, whose module part is as long as it can be."""
        dots, parts = name[: len(name) - len(name.lstrip("."))], name.lstrip(".").split(".")
        for split in range(len(parts), 0, -1):
            module = self._names.module(path, dots + ".".join(parts[:split]))
            if split == 1 or module.stems:
                break
        loaded = (step for stem in module.stems for step in self.loaded(stem))
        found = Found([*module.trail, *loaded], module.values)
        for part in parts[split:]:
            found = self._names.step(found, part)
        return found

    def named(self, path: str, name: str) -> list[Node]:
        found = self.dotted(path, name)
        if not found.values:  # most likely no name at all, as "index.html" is none
            return [step for step in found.trail if step.name != IMPORTED]
        return self.as_value(found)

    def as_value(self, found: Found) -> list[Node]:
        """Whoever is handed a module can reach all of it."""
        return [*found.trail, *map(self.whole_module, found.stems)]

    def made_from(self, path: str, name: str) -> list[Node]:
        """What a library may call of that which a dotted name gives."""
        return [*self.named(path, name), *self.members_of(self.dotted(path, name))]

    def members_of(self, found: Found) -> Iterator[Node]:
        """Whoever makes an object from a class's name may call any of its methods."""
        for value in found.values:
            if self._names.is_class(value) or value.what == Is.INSTANCE:
                yield from (m for _, m in self._names.inherited(value) if "@" not in m.name)

    def _of_string(self, folder: str, text: str) -> tuple[Node, ...]:
        path = posixpath.join(folder, "_.py")
        is_name = re.fullmatch(r"[\w-]+", text) and text != "__doc__"  # as `wraps` copies it
        found = [member_node(text), _spelt(text)] if is_name else []
        if re.match(r"(python|pytest|make|(ba)?sh)\b", text):
            found.append(NAMES_PYTHON)
        if match := _CLASS_NAME.fullmatch(text):
            found.append(class_name_node(match[2]))
        if text.endswith(".py"):
            found += self._script(path, text)
        elif _DOTTED.fullmatch(text):
            found += self.named(path, text.replace(":", "."))
            found += map(member_node, text.split(".")[1:])  # as for `attrgetter`
        return tuple(found)

    def _script(self, path: str, text: str) -> list[Node]:
        modules, (folder, name) = self._names.modules, posixpath.split(text.rpartition(" ")[2])
        if "*" in name:
            every = modules.files.values() if name.strip("*") != ".py" else ()
            similar = (file for file in every if fnmatchcase(posixpath.basename(file), name))
            return [Node(file, EVERYTHING) for file in similar if file]
        tail = re.sub(r"^(.*\*/?|(\.*/)*)", "", posixpath.join(folder, name))
        files = [file for file in modules.named(name) if f"/{file}".endswith(f"/{tail}")]
        return [Node(file, EVERYTHING) for file in files]

    def of_external(self, path: str, ref: Ref, name: str) -> Iterator[Node]:
        """What a use of a name from outside the repository leads back to within it."""
        short = name.rpartition(".")[2]
        if ref.words and ref.use != Use.LOOKUP and short in vocabulary.IMPORTERS:
            by_path = short in ("run_path", "spec_from_file_location", "SourceFileLoader")
            yield from self._import(path, ref.words[-1:] if by_path else ref.words, by_path)
        elif ref.words and vocabulary.SPAWNING_MODULE.fullmatch(name):
            yield from self._spawn(path, " ".join(ref.words).split())
        has_own_globals = short in ("eval", "exec") and ref.call and ref.call.positional > 1
        yield from () if has_own_globals else _introspected(path, name)
        for entry in (
            self._project.entry_points if vocabulary.READS_ENTRY_POINTS.fullmatch(name) else ()
        ):
            yield from self.named(entry.manifest, entry.target)

    def _import(self, path: str, words: tuple[str, ...], by_path: bool) -> Iterator[Node]:
        here, own = posixpath.dirname(path), Node(path, EVERYTHING)
        relative = not by_path and (
            words[0].startswith(".") or (words[0] == GIVEN and HERE in words)
        )
        if relative and len(words) > 1 and words[1] not in (HERE, GIVEN):
            words = (words[1] + words[0],)
        for word in words[:1] if relative else words:
            if by_path:
                yield from self._script(path, word) or self.whole_package(path)
            elif word == HERE:
                yield own
            elif word.startswith(HERE) or (relative and ("*" in word or GIVEN in word)):
                yield code_node(here)
            elif word == GIVEN:
                yield module_by_name(self._names.tree.package_of(path))
            elif "*" not in word:
                yield from self.named(path, word)
                yield package_node(word.partition(".")[0])
            elif package := word.partition("*")[0].rpartition(".")[0]:
                yield from self.modules_under(path, package)
            else:
                yield from self.whole_package(path)

    def modules_under(self, path: str, package: str) -> list[Node]:
        found = self.dotted(path, package)
        return [*found.trail, *map(code_node, found.stems)]

    def programs(self) -> Iterator[ConditionalEdge]:
        """What an unknown program can lead to, once the observer has a name for it."""
        entries = self._project.entry_points
        steps = [(e.name, step) for e in entries for step in self.named(e.manifest, e.target)]
        for package in {"", *self._names.tree.packages}:
            yield ConditionalEdge(NAMES_PYTHON, unknown_program(package), code_node(package))
            yield from (
                ConditionalEdge(_spelt(name), unknown_program(package), step)
                for name, step in steps
            )

    def given_imports(self, importer: str) -> Iterator[ConditionalEdge]:
        """What a file that imports by a given name can lead to, once the observer has the name."""
        modules = self._names.modules
        refs = (ref for symbol in self._names.symbols(importer).values() for ref in symbol.refs)
        if not any(GIVEN in ref.words and ref.parts[-1] in vocabulary.IMPORTERS for ref in refs):
            return
        trigger = module_by_name(self._names.tree.package_of(importer))
        for stem, file in modules.files.items():
            is_top_level = file and not modules.is_package(posixpath.dirname(stem))
            # Its own package is imported already.
            if is_top_level and not is_under(importer, stem) and not self.is_apart(file):
                yield ConditionalEdge(
                    _spelt(posixpath.basename(stem)), trigger, Node(file, EVERYTHING)
                )

    def _spawn(self, path: str, words: list[str]) -> Iterator[Node]:
        program = posixpath.basename(words[0]) if words else "*"
        if vocabulary.PLAIN_PROGRAM.fullmatch(program):
            return
        found: list[Node] = []
        if program.startswith("python") and len(words) > 1:
            if words[1] == "-m" and len(words) > 2:
                for stem in self.dotted(path, words[2]).stems:
                    main = posixpath.join(stem, "__main__")
                    found.append(
                        self.whole_module(main if main in self._names.modules.files else stem)
                    )
            elif words[1].endswith(".py"):
                found += self._script(path, words[1])
        for entry in self._project.entry_points:
            if entry.name == program:
                found += self.named(entry.manifest, entry.target)
        if not found and (program == GIVEN or "*" in program) and not IN_TESTS.search(path):
            found.append(unknown_program(self._names.tree.package_of(path)))
        yield from found or self.whole_package(path)

    def configured(self, files: list[str]) -> Iterator[Node]:
        """The classes and functions that data files name in full."""
        for file in files:
            text = self._names.tree.read(file)[:_MOST_DATA_BYTES].decode(errors="replace")
            names = {match[0].replace(":", ".") for match in _DOTTED.finditer(text)}
            for name in names:
                if self._names.modules.inside_package(name.partition(".")[0]):
                    found = self.dotted(file, name)
                    if any(value.what == Is.SYMBOL for value in found.values):
                        yield from self.made_from(file, name)


def _spelt(text: str) -> Node:
    return Node("", f"<the text {text}>")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", f"{text} {text.lower().replace('-', '_')}"))


@lru_cache(maxsize=256)
def _introspected(path: str, name: str) -> list[Node]:
    """What a library's function looks into, when it is used in a file."""
    rules = {
        member_node("*"): vocabulary.READS_ANY_MEMBER.fullmatch(name),
        member_node("__doc__"): vocabulary.READS_DOCSTRING.fullmatch(name),
        RUNS_DOCTESTS: name.startswith("doctest."),
        NAMES_PYTHON: name == "sys.executable",
        Node(path, EVERYTHING): name in ("builtins.globals", "builtins.eval", "builtins.exec"),
        code_node(posixpath.dirname(path)): name
        in ("pkgutil.iter_modules", "pkgutil.walk_packages"),
    }
    return [node for node, applies in rules.items() if applies]
