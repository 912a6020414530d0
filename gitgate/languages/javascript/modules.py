"""Which files a specifier names, by the rules of Node, TypeScript and the bundlers together."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gitgate.languages.core.facts import SourceTree
from gitgate.languages.core.tracking import TrackedTree
from gitgate.languages.javascript.vocabulary import NODE_MODULES
from gitgate.trees import folders_above

DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts", ".json", ".vue")
_SOURCES_OF = {
    ".js": (".ts", ".tsx", ".d.ts"),
    ".jsx": (".tsx",),
    ".mjs": (".mts", ".d.mts"),
    ".cjs": (".cts", ".d.cts"),
}
_STEM = re.compile(r"(/index)?(\.d)?\.([cm]?[jt]s|[jt]sx)$")
_BUILT = re.compile(r"^(\./)?(dist|lib|build|out)/((esm?|cjs|types)/)?")
_NOT_JSON = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*")|,(?=\s*[}\]])')
RUNNER_CONFIG = re.compile(r"(vitest|jest|vite)\.([\w-]+\.)*(config|workspace)(\.[\w-]+)*\.\w+")

_NAME_MAP = re.compile(r"""["']([^"'\n]+)["']\s*:\s*\[?\s*["']<rootDir>/([^"'\n]*)""").findall
_LOCAL_VERSIONS = ("file:", "link:", "portal:")

_Patterns = list[tuple[str, list[str]]]  # no dict, as two in different orders would be equal


class _Manifest(NamedTuple):
    """What a package.json says of where its modules are."""

    main: list[str]
    entries: list[str]
    imports: _Patterns
    exports: _Patterns | None


class Module(NamedTuple):
    paths: tuple[str, ...] = ()  # more than one where tools or conditions differ
    places: tuple[str, ...] = ()  # where it was looked for
    package: str = ""
    is_own: bool = False  # it points into the repository
    anywhere_in: str | None = None  # a folder, if its file cannot be told


def stem_of(path: str) -> str:
    return _STEM.sub("", path)


def is_declaration(path: str) -> bool:
    return path.endswith((".d.ts", ".d.mts", ".d.cts"))


def join(folder: str, *relative: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, *relative))
    return "" if joined == "." else joined


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def texts(value: Any) -> Iterator[str]:
    """Every string among the values of some JSON."""
    pending = [value]
    while pending:
        if isinstance(one := pending.pop(), str):
            yield one
        elif isinstance(one, dict | list):
            pending += reversed(list(one.values()) if isinstance(one, dict) else one)


def read_json(tree: SourceTree, path: str) -> dict[str, Any]:
    """With comments and trailing commas; empty if it is missing or malformed."""
    content = tree.read(path).decode("utf-8-sig", errors="replace")
    try:
        return table(json.loads(_LAST_COMMA.sub(r"\1", _NOT_JSON.sub(r"\1", content))))
    except (ValueError, RecursionError):
        return {}


def _patterns(value: Any) -> _Patterns:
    return [(key, list(texts(targets))) for key, targets in table(value).items()]


def _mapped(patterns: _Patterns, name: str) -> list[str] | None:
    """The targets of the key that fits best, as in `exports` and `paths`."""
    by_key = dict(patterns)
    if name in by_key:
        return by_key[name]
    for key in sorted(by_key, key=lambda key: (-key.find("*"), -len(key))):
        before, star, after = key.partition("*")
        if star and name.startswith(before) and name[len(before) :].endswith(after):
            middle = name[len(before) :].removesuffix(after)
            return [target.replace("*", middle) for target in by_key[key]]
    return None


def _settings(paths: Iterable[str]) -> dict[str, list[str]]:
    """By folder, the files that configure packages, the compiler and the test runners."""
    found: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        if "config" in path or path.endswith("package.json") or "vitest." in path:
            folder, _, name = path.rpartition("/")
            is_json = re.fullmatch(r"(package|[tj]sconfig.*)\.json", name)
            found[folder] += [path] if is_json or RUNNER_CONFIG.fullmatch(name) else []
    return dict(found)


def _manifest(fields: dict[str, Any]) -> _Manifest:
    entries = [fields.get(field) for field in ("source", "main", "module", "types")]
    exports = fields.get("exports")
    has_subpaths = any(key.startswith(".") for key in table(exports))
    return _Manifest(
        list(texts(fields.get("main"))),
        list(texts(entries)),
        _patterns(fields.get("imports")),
        None if exports is None else _patterns(exports if has_subpaths else {".": exports}),
    )


def _dependencies(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each with its version, where that bears on which code it is."""
    for group in DEPENDENCIES:
        for name, version in table(fields.get(group)).items():
            yield name, version if str(version).startswith((*_LOCAL_VERSIONS, "npm:")) else ""


def _family(path: str) -> str:
    """A path less all of its suffixes, which the files that one place may mean share."""
    dot = path.find(".", path.rfind("/") + 1)
    return path if dot < 0 else path[:dot]


class Modules:
    def __init__(self, tree: TrackedTree) -> None:
        self._tree, paths = tree, tree.plain.files
        settings, families, packages = _settings(paths), defaultdict(list), defaultdict(list)
        for path in paths:
            families[_family(path)].append(path)
        manifests, versions = {}, dict[str, str]()
        for folder in settings:
            if fields := read_json(tree.plain, posixpath.join(folder, "package.json")):
                manifests[folder] = tuple(_manifest(fields))
                versions |= {f"{folder}\0{n}": version for n, version in _dependencies(fields)}
            if isinstance(name := fields.get("name"), str):
                packages[name].append(folder)
        folders = dict.fromkeys(path.rpartition("/")[0] for path in paths)
        self.settings = tree.table("javascript settings", settings)
        self._families = tree.table("javascript families", dict(families))
        self._folders = tree.table("javascript folders", folders)
        self._packages = tree.table("javascript packages", dict(packages))
        self._manifests = tree.table("javascript manifests", manifests)
        self._versions = tree.table("javascript versions", versions)
        self.json = tree.memo(lambda path: read_json(tree, path))
        self.resolve = tree.memo(self._resolve)
        self.configs = tree.memo(self._configs)
        self._name_maps = tree.memo(self._name_maps_in)

    def is_folder(self, place: str) -> bool:
        return place in self._folders

    def _manifest(self, folder: str) -> _Manifest:
        return _Manifest._make(self._manifests.get(folder) or _manifest({}))

    def declared(self, folder: str, name: str) -> tuple[str, str] | None:
        """Where the dependency that holds in a folder is declared, and as what."""
        for home in (folder, *folders_above(folder)):
            if (version := self._versions.get(f"{home}\0{name}")) is not None:
                return home, version
        return None

    def _configs(self, folder: str) -> list[str]:
        """The nearest tsconfig files, each before those that it extends."""
        own = [p for p in self.settings.get(folder, ()) if re.search(r"[tj]sconfig[^/]*$", p)]
        found = sorted(own, key=len)
        for path in found:  # This grows.
            here = posixpath.dirname(path)
            for parent in reversed(list(texts(self.json(path).get("extends")))):
                module = self._local(here, parent) if parent[:1] == "." else None
                module = module or self._of_package(here, parent) or Module()
                defaults = (f"{place}/tsconfig.json" for place in module.places)
                options = (p for p in (*module.paths, *defaults) if p in self._tree.files)
                found += [p for p in options if p.endswith(".json") and p not in found][:1]
        is_root = any(re.search(r"(^|/)[tj]sconfig\.json$", path) for path in own)
        return found if is_root or not folder else found + self.configs(posixpath.dirname(folder))

    def _resolve(self, folder: str, specifier: str) -> Module:
        specifier = specifier[:1] + re.split(r"[?#]", specifier[1:])[0]
        if "*" in specifier:
            fixed = posixpath.dirname(specifier.partition("*")[0])
            if specifier.startswith(("./", "../")):
                return Module(anywhere_in=join(folder, fixed))
            owner = self._of_package(folder, fixed) if fixed else None
            home = self._tree.package_of(f"{owner.places[0] if owner else folder}/*".lstrip("/"))
            return Module(anywhere_in=home)
        if re.match(r"\.\.?(/|$)", specifier):
            return self._local(folder, specifier)
        if ":" in specifier:
            return Module(package=specifier.removeprefix("node:").partition("/")[0])
        name = _package_name(specifier)
        aliased = self._by_paths(folder, specifier)
        if mapped := self._by_name_map(folder, specifier):
            others = aliased or self._of_package(folder, specifier) or Module()
            # What the compiler sees comes first, as a runner may put a stand-in in its place.
            if others.paths or not self.declared(folder, name):
                paths = tuple(dict.fromkeys(others.paths + mapped.paths))
                return Module(paths, others.places + mapped.places, others.package, is_own=True)
        if not (aliased and aliased.paths):
            aliased = self._by_imports(folder, specifier) or aliased
        if aliased and aliased.paths:
            return aliased
        if name in NODE_MODULES:
            return Module(package=name)
        if own := self._of_package(folder, specifier):
            return own
        if self.declared(folder, name):
            return Module(package=name)
        if aliased and aliased.is_own:
            return aliased
        guess = self._guess(folder, specifier)
        return guess._replace(places=(*guess.places, *aliased.places)) if aliased else guess

    def _files(self, place: str, is_nested: bool = False) -> tuple[str, ...]:
        stem, suffix = posixpath.splitext(place)
        sources = (stem + other for other in _SOURCES_OF.get(suffix, ()))
        options = (place, *sources, *(place + other for other in _SUFFIXES))
        found = tuple(filter(self._families.get(_family(place), []).__contains__, options))
        if not found and not is_nested:
            entries = [*self._manifest(place).main, "index"]
            found = next(filter(None, (self._files(join(place, e), True) for e in entries)), ())
        return found

    def _local(self, folder: str, *relative: str) -> Module:
        places = tuple(join(folder, one) for one in relative)
        paths = next(filter(None, map(self._files, places)), ())
        return Module(paths or self._unbuilt(places[0]), places, is_own=True)

    def _unbuilt(self, place: str) -> tuple[str, ...]:
        """The source of what a build would put at `place`."""
        home = self._tree.package_of(place)
        relative, is_built = _BUILT.subn("", f"{place[len(home) :].lstrip('/')}/")
        stem = stem_of(f"/{relative.rstrip('/')}")[1:]
        return self._files(join(home, "src", stem)) if is_built else ()

    def _by_paths(self, folder: str, specifier: str) -> Module | None:
        options = [
            (posixpath.dirname(path), table(self.json(path).get("compilerOptions")))
            for path in self.configs(folder)
        ]
        bases = [join(home, url) for home, own in options for url in texts(own.get("baseUrl"))]
        failed, places = None, [join(base, specifier) for base in bases]
        for home, own in options:
            patterns = table(own.get("paths"))
            if targets := _mapped(_patterns(patterns), specifier):
                for base in (*bases, home):
                    if (module := self._local(base, *targets)).paths:
                        return module
                    places += module.places
                failed = failed or (None if "*" in patterns else module)
        found = [self._local(base, specifier) for base in bases]
        if own_module := next((module for module in found if module.paths), failed):
            return own_module
        # It may be a package's name, unless it leads into a folder of ours.
        is_own = "/" in specifier and any(posixpath.dirname(p) in self._folders for p in places)
        return Module(places=tuple(places), is_own=is_own) if places else None

    def _name_maps_in(self, folder: str) -> list[tuple[str, str]]:
        """Jest's `moduleNameMapper`, as JSON and JavaScript both write it."""
        paths = (path for path in self.settings.get(folder, ()) if "sconfig" not in path)
        contents = (self._tree.read(path).decode(errors="replace") for path in paths)
        rows = (_NAME_MAP(content.partition("moduleNameMapper")[2]) for content in contents)
        return [(pattern.replace("\\\\", "\\"), target) for own in rows for pattern, target in own]

    def _by_name_map(self, folder: str, specifier: str) -> Module | None:
        for home in folders_above(posixpath.join(folder, "*")):
            for pattern, target in self._name_maps(home):
                with suppress(re.error, IndexError):
                    if match := re.search(pattern, specifier):
                        place = match.expand(re.sub(r"\$(\d)", r"\\g<\1>", target))
                        module = self._local(home, place)
                        return module if module.paths else None
        return None

    def _by_imports(self, folder: str, specifier: str) -> Module | None:
        home = self._tree.package_of(posixpath.join(folder, "*"))
        targets = _mapped(self._manifest(home).imports, specifier)
        own = [target for target in targets or () if target.startswith(".")]
        return self._entries(home, own) if own else None

    def _entries(self, home: str, targets: list[str]) -> Module:
        modules = [self._local(home, target) for target in targets]
        paths = sorted(dict.fromkeys(p for one in modules for p in one.paths), key=is_declaration)
        return Module(tuple(paths), tuple(p for one in modules for p in one.places), is_own=True)

    def _of_package(self, folder: str, specifier: str) -> Module | None:
        name = _package_name(specifier)
        where, version = self.declared(folder, name) or ("", "")
        homes = self._packages.get(name, [])
        if version.startswith(_LOCAL_VERSIONS):
            homes = [h for h in [join(where, version.partition(":")[2])] if h in self.settings]
        if not homes or version.startswith("npm:"):
            return None
        home = max(homes, key=lambda h: (len(posixpath.commonprefix([h, folder])), -len(h)))
        manifest, subpath = self._manifest(home), f".{specifier[len(name) :]}"
        if manifest.exports is not None:
            targets = _mapped(manifest.exports, subpath)
            if not targets:
                return Module((), (home,), name, is_own=True)
        elif subpath == ".":
            targets = manifest.entries or ["index"]
        else:
            targets = [subpath]
        module = self._entries(home, targets)
        paths = module.paths
        if all(map(is_declaration, paths)):
            paths = (*self._files(join(home, "src", subpath)), *paths)
        return Module(paths, (home, *module.places), name, True, None if paths else home)

    def _guess(self, folder: str, specifier: str) -> Module:
        """Nothing declares it, so it may be an alias that a bundler's or a runner's code sets."""
        above = list(folders_above(posixpath.join(folder, "*")))
        configs = (p for f in above for p in self.settings.get(f, ()) if "sconfig" not in p)
        start = re.escape(specifier.partition("/")[0])
        is_set = re.compile(
            rf"(?s)\bmodule(Paths|Directories)\b|\b(alias|moduleNameMapper)\b.*?{start}"
        )
        contents = {path: self._tree.read(path).decode(errors="replace") for path in configs}
        setting = [path for path, content in contents.items() if is_set.search(content)]
        if not setting and not re.match(r"@/|[~#/]|\$(?!app/|env/)", specifier):
            return Module(package=_package_name(specifier))
        home = self._tree.package_of(posixpath.join(folder, "*"))
        rest, is_rooted = re.subn(r"^[@~]?/+|^\$(?=lib\b)", "", specifier)
        if is_rooted and (module := self._local(home, f"src/{rest}", rest)).paths:
            return module
        # An alias may lead anywhere below the file that sets it, and by `../` anywhere at all.
        reach = ("" if "../" in contents[path] else posixpath.dirname(path) for path in setting)
        return Module(package=_package_name(specifier), anywhere_in=min([home, *reach], key=len))


def _package_name(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])
