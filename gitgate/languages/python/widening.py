"""References that no import states: strings, computed imports, subprocesses and frameworks."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from gitgate.languages.facts import Ref
from gitgate.languages.interface import (
    CONTENT,
    EVERYTHING,
    IMPORTED,
    Node,
    code_node,
    member_node,
    node,
    package_node,
)
from gitgate.languages.python import vocabulary
from gitgate.languages.python.names import Is, Names, Resolution
from gitgate.languages.python.project import Project
from gitgate.languages.python.vocabulary import HERE
from gitgate.trees import folders_above

DJANGO_SETUP = node("", "<Django's start-up>")
_DJANGO_SETTINGS = node("", "<Django's settings>")
_DJANGO_REQUEST = re.compile(
    r"django\.(test\.(client\.)?\w*Client|urls\.re(verse|solve)|core\.(management\.\w+|[aw]sgi))\b.*"
    r"|rest_framework\.test\..*"
)
_DJANGO_LOADED = re.compile(r"(^|/)(models|admin|apps|signals)(\.py|/.*)$")
_DOTTED = re.compile(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+")
_CLASS_NAME = re.compile(r"(\w+\.)?([A-Z][a-z]\w*)")


def class_name_node(name: str) -> Node:
    """Any class of this name, as ORMs and serialisers look them up."""
    return node("", f"<class named {name}>")


class Widening:
    def __init__(self, names: Names, project: Project) -> None:
        self._names = names
        self._project = project
        self._scripts: dict[str, list[str]] = defaultdict(list)
        for path in names.modules.files.values():
            self._scripts[posixpath.basename(path)].append(path)
        self.of_string = cache(self._of_string)

    def whole_module(self, stem: str) -> list[Node]:
        file = self._names.modules.files[stem]
        return [node(file, EVERYTHING)] if file else [code_node(stem)]

    def whole_package(self, path: str) -> list[Node]:
        return [code_node(self._names.tree.package_of(path))]

    def loaded(self, stem: str) -> list[Node]:
        """Importing a module runs it and the packages above it."""
        files = (self._names.modules.files.get(part) for part in (stem, *folders_above(stem)))
        return [node(file, IMPORTED) for file in files if file]

    def dotted(self, path: str, name: str) -> Resolution:
        """A name given as text, whose module part is as long as it can be."""
        dots, parts = name[: len(name) - len(name.lstrip("."))], name.lstrip(".").split(".")
        for split in range(len(parts), 0, -1):
            module = self._names.module(path, dots + ".".join(parts[:split]))
            if split == 1 or any(value.what == Is.MODULE for value in module.values):
                break
        stems = [value.path for value in module.values if value.what == Is.MODULE]
        found = Resolution(
            module.values, [*module.trail, *(n for s in stems for n in self.loaded(s))]
        )
        for part in parts[split:]:
            found = self._names.step(found, part)
        return found

    def named(self, path: str, name: str) -> list[Node]:
        found = self.dotted(path, name)
        modules = (value.path for value in found.values if value.what == Is.MODULE)
        return [*found.trail, *(whole for stem in modules for whole in self.whole_module(stem))]

    def _of_string(self, folder: str, text: str) -> tuple[Node, ...]:
        path = posixpath.join(folder, "_.py")
        found = [member_node(text)] if text.isidentifier() else []
        if match := _CLASS_NAME.fullmatch(text):
            found.append(class_name_node(match[2]))
        if text.endswith(".py"):
            found += self._script(path, text)
        elif _DOTTED.fullmatch(text):
            found += self.named(path, text.replace(":", "."))
            found += map(member_node, text.split(".")[1:])  # as for `attrgetter`
        return tuple(found)

    def _script(self, path: str, text: str) -> list[Node]:
        folder, name = posixpath.split(text.rpartition(" ")[2])
        if "*" in name:
            return self.whole_package(path)
        tail = re.sub(r"^(.*\*/?|(\.*/)*)", "", posixpath.join(folder, name))
        files = [file for file in self._scripts.get(name, ()) if f"/{file}".endswith(f"/{tail}")]
        return [node(file, EVERYTHING) for file in files if name != "__init__.py"]

    def of_external(self, path: str, ref: Ref, name: str) -> Iterator[Node]:
        """What a use of a name from outside the repository leads back to within it."""
        short = name.rpartition(".")[2]
        if ref.words and short in vocabulary.IMPORTERS:
            by_path = short in ("run_path", "spec_from_file_location", "SourceFileLoader")
            yield from self._import(path, ref.words[-1:] if by_path else ref.words, by_path)
        elif ref.words and vocabulary.SPAWNING_MODULE.fullmatch(name):
            yield from self._spawn(path, " ".join(ref.words).split())
        for kind in _kinds(name):
            if kind == "member":
                yield member_node("*")
            elif kind == "docstring":
                yield member_node("__doc__")
            elif kind == "module":
                yield node(path, EVERYTHING)
            elif kind == "folder":
                yield code_node(posixpath.dirname(path))
            elif kind == "package":
                yield from self.whole_package(path)
            elif kind == "entry points":
                for entry in self._project.entry_points:
                    yield from self.named(entry.manifest, entry.target)
            elif kind == "settings":
                yield _DJANGO_SETTINGS
            elif kind == "django":
                yield DJANGO_SETUP

    def _import(self, path: str, words: tuple[str, ...], by_path: bool) -> Iterator[Node]:
        here, own = posixpath.dirname(path), node(path, EVERYTHING)
        relative = words[0].startswith(".") and not by_path
        if relative and len(words) > 1 and words[1] != HERE:
            words = (words[1] + words[0],)
        for word in words[:1] if relative else words:
            if by_path:
                yield from self._script(path, word) or self.whole_package(path)
            elif word == HERE:
                yield own
            elif word.startswith(HERE) or (word.startswith(".") and "*" in word):
                yield code_node(here)
            elif "*" not in word:
                yield from self.named(path, word)
                yield package_node(word.partition(".")[0])
            elif package := word.partition("*")[0].rpartition(".")[0]:
                found = self.dotted(path, package)
                yield from found.trail
                yield from (code_node(v.path) for v in found.values if v.what == Is.MODULE)
            else:
                yield from self.whole_package(path)

    def _spawn(self, path: str, words: list[str]) -> Iterator[Node]:
        program = posixpath.basename(words[0]) if words else "*"
        if vocabulary.PLAIN_PROGRAM.fullmatch(program):
            return
        found: list[Node] = []
        if program.startswith("python") and len(words) > 1:
            if words[1] == "-m" and len(words) > 2:
                for module in self.dotted(path, words[2]).values:
                    if module.what == Is.MODULE:
                        main = posixpath.join(module.path, "__main__")
                        is_package = main in self._names.modules.files
                        found += self.whole_module(main if is_package else module.path)
            elif words[1].endswith(".py"):
                found += self._script(path, words[1])
        for entry in self._project.entry_points:
            if entry.name == program:
                found += self.named(entry.manifest, entry.target)
        yield from found or self.whole_package(path)

    def django_edges(self, path: str) -> Iterator[tuple[Node, Node]]:
        """Django loads these files by convention, before any of its tests."""
        facts = self._names.tree.facts(path)
        assert facts is not None
        if "INSTALLED_APPS" in facts.symbols or re.search(r"(^|/)settings(\.py$|/)", path):
            yield DJANGO_SETUP, _DJANGO_SETTINGS
            yield _DJANGO_SETTINGS, node(path, CONTENT)
            yield _DJANGO_SETTINGS, node(path, IMPORTED)
        if facts.migration or path.endswith("/apps.py"):
            yield DJANGO_SETUP, node(path, CONTENT)
        if _DJANGO_LOADED.search(path):
            yield DJANGO_SETUP, node(path, IMPORTED)


@cache
def _kinds(name: str) -> list[str]:
    rules = {
        "member": vocabulary.READS_ANY_MEMBER.fullmatch(name),
        "docstring": vocabulary.READS_DOCSTRING.fullmatch(name),
        "entry points": vocabulary.READS_ENTRY_POINTS.fullmatch(name),
        "module": name in ("builtins.globals", "builtins.eval", "builtins.exec"),
        "folder": name in ("pkgutil.iter_modules", "pkgutil.walk_packages"),
        "package": _DJANGO_REQUEST.fullmatch(name) or name.startswith("alembic.command"),
        "settings": name.startswith("django.conf.settings"),
        "django": name.startswith(("django.test", "django.setup", "pytest.mark.django_db")),
    }
    return [kind for kind, applies in rules.items() if applies]
