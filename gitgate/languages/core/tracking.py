"""A tree that notes what a linker reads of it, so that links are kept until one of those changes.

Whatever a linker remembers from one file to the next must be a `memo` or a `table`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from operator import attrgetter, itemgetter
from typing import Any, Generic, ParamSpec, TypeVar, cast
from zlib import crc32

from msgspec.structs import replace

from gitgate.languages.core.facts import FileFacts, Ref, SourceTree, Symbol
from gitgate.languages.core.limits import MOST_HOPS
from gitgate.trees import Entry, folders_above

P = ParamSpec("P")
T = TypeVar("T")

# Something that can be read. Two that share a number only cause needless linking.
Key = int
_PARTIAL: Key = -1  # The answer met a cycle or a limit, so it depends on where it was asked.
_ALL, _BYTES, _STATE, _BODY = "\0all", "\0bytes", "\0state", "\0body"
_DEFINERS = "\0definers"  # the subject of a name's keys, whichever file it comes to or leaves
_ENTRIES = "\0entries"  # In some languages they hold a digest of the body.
_HEAD = ("name", "kind", "signature", "values", "traits", "definitions")
_head = attrgetter(*_HEAD)
_Answer = tuple[Any, tuple[Key, ...], int]  # with what it read, and the hops that it took


def _number(text: str) -> int:
    return crc32(text.encode(errors="surrogatepass"))


def key(subject: str, aspect: str) -> Key:
    """The subject is a file or a table. Its keys have one upper half."""
    return _number(subject) << 32 | _number(aspect)


def owner_of(name: str) -> str:
    """The symbol that holds another: "" for the file, `*` for the file's wildcard imports."""
    return "*" if name[0] == "*" else name.rpartition(".")[0]


def _short(name: str) -> str:
    return name if name[0] == "*" else name.rpartition(".")[2]


class _Keys(dict[str, Key]):
    def __init__(self, subject: str) -> None:
        self._subject = _number(subject) << 32

    def __missing__(self, aspect: str) -> Key:
        self[aspect] = found = self._subject | _number(aspect)
        return found


class _Tracked(Mapping[str, T], Generic[T]):
    def __init__(
        self, tree: "TrackedTree", keys: _Keys, values: Mapping[str, T], prefix: str = ""
    ) -> None:
        self._tree, self._keys, self._values, self._prefix = tree, keys, values, prefix

    def __getitem__(self, name: str) -> T:
        self._tree.reads.add(self._keys[self._prefix + name])
        return self._values[name]

    def get(self, name: str, default: Any = None) -> Any:
        self._tree.reads.add(self._keys[self._prefix + name])
        return self._values.get(name, default)

    def __contains__(self, name: Any) -> bool:
        self._tree.reads.add(self._keys[self._prefix + name])
        return name in self._values

    def _whole(self) -> Mapping[str, T]:
        self._tree.reads.add(self._keys[self._prefix + _ALL])
        return self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def keys(self) -> Any:
        return self._whole().keys()

    def values(self) -> Any:
        return self._whole().values()

    def items(self) -> Any:
        return self._whole().items()


class _Symbol:
    """Stands for a `Symbol`. Most readers never look into its body, which changes most often."""

    __slots__ = (*_HEAD, "_file")

    def __init__(self, file: "_File", symbol: Symbol) -> None:
        self._file, self.name, self.kind = file, symbol.name, symbol.kind
        self.signature, self.values = symbol.signature, symbol.values
        self.traits, self.definitions = symbol.traits, symbol.definitions

    @property
    def refs(self) -> tuple[Ref, ...]:
        """Their lines hold only in the file that is being linked."""
        return self._file.whole(self.name, self.name + _BODY).refs

    @property
    def strings(self) -> tuple[str, ...]:
        return self._file.whole(self.name, self.name + _BODY).strings

    @property
    def entries(self) -> tuple[tuple[str, str], ...]:
        return self._file.whole(self.name, self.name + _ENTRIES).entries

    @property
    def line(self) -> int:
        return self._file.whole(self.name, _BYTES).line


class _File:
    """Stands for `FileFacts`."""

    def __init__(self, tree: "TrackedTree", path: str, facts: FileFacts) -> None:
        self._tree, self._path, self._keys = tree, path, _Keys(path)
        self.unreadable, self.migration = facts.unreadable, facts.migration
        self._symbols = {name: _Symbol(self, symbol) for name, symbol in facts.symbols.items()}
        self.symbols = _Tracked(tree, self._keys, self._symbols)
        self.members = cache(self._members)

    def whole(self, name: str, aspect: str) -> Symbol:
        self._tree.reads.add(self._keys[aspect])
        facts = self._tree.plain.facts(self._path)
        assert facts is not None
        return facts.symbols[name]

    @cached_property
    def _by_owner(self) -> dict[str, dict[str, _Symbol]]:
        owners: dict[str, dict[str, _Symbol]] = defaultdict(dict)
        for name, symbol in self._symbols.items():
            owners[owner_of(name)][_short(name)] = symbol
        return owners

    def _members(self, owner: str) -> _Tracked[_Symbol]:
        return _Tracked(self._tree, self._keys, self._by_owner.get(owner, {}), f"{owner}\0")


class TrackedTree:
    """A `SourceTree`, less the files' blob ids. `reads` grows as it is used."""

    def __init__(self, plain: SourceTree) -> None:
        self.plain = plain
        self.reads: set[Key] = set()
        self.tables: dict[str, Mapping[str, Any]] = {}
        self.cycles: set[Hashable] = set()  # the arguments whose own answer is waiting for them
        self._summaries: dict[str, tuple[str, Callable[[FileFacts], Mapping[str, Any]]]] = {}
        self._files: dict[str, tuple[Key, _File | None]] = {}
        self._passing: list[dict[Hashable, _Answer]] = []
        self._hops = self._farthest = 0
        self.files: Mapping[str, Entry] = _Tracked(self, _Keys("\0files"), plain.files)
        self.packages = self.table("packages", dict.fromkeys(plain.packages, True))
        self.first_in = self.table("first in", _first_in(tuple(plain.sources)))

    @property
    def sources(self) -> list[str]:
        self.reads.add(key("\0files", _ALL))
        return self.plain.sources

    def package_of(self, path: str) -> str:
        return next((folder for folder in folders_above(path) if folder in self.packages), "")

    def folders_led_by(self, path: str) -> Iterator[tuple[str, str]]:
        """Each with the one above it. If every file linked these, a walk would load them all."""
        return islice(pairwise(folders_above(path)), self.first_in.get(path, 0))

    def read(self, path: str) -> bytes:
        self.reads.add(key(path, _BYTES))
        return self.plain.read(path)

    def facts(self, path: str) -> FileFacts | None:
        if not (known := self._files.get(path)):
            facts = self.plain.facts(path)
            file = _File(self, path, facts) if facts else None
            known = self._files[path] = key(path, _STATE), file
        self.reads.add(known[0])
        return cast(FileFacts | None, known[1])

    def prepare(self, paths: Iterable[str]) -> None:
        self.plain.prepare(paths)

    def members(self, path: str, owner: str = "") -> Mapping[str, Symbol]:
        """The symbols that one holds, by their own names."""
        file = cast(_File | None, self.facts(path))
        return cast(Mapping[str, Symbol], file.members(owner)) if file else {}

    def definers(self, paths: Iterable[str]) -> Mapping[str, list[str]]:
        """By name, those of the files that define it. A look-up is one read, however many."""
        found = defaultdict(list)
        for path in paths:
            if self.facts(path) and (facts := self.plain.facts(path)):
                for name in facts.symbols:
                    found[name].append(path)
        return _Tracked(self, _Keys(_DEFINERS), dict(found))

    def whole(self) -> SourceTree:
        """For a reader of nearly every file, which is then linked again after any change."""
        self.reads.add(key("\0files", _BYTES))
        return self.plain

    def table(self, name: str, values: Mapping[str, T]) -> Mapping[str, T]:
        """For what a linker works out of the whole tree when it is made: plain data, by name."""
        self.tables[name] = values
        return _Tracked(self, _Keys(f"\0table {name}"), values)

    def summary(
        self, name: str, summarise: Callable[[FileFacts], Mapping[str, T]], suffix: str = ""
    ) -> Callable[[str], Mapping[str, T]]:
        """For what is told from one file's bodies, and changes far less often than they do.

        With a `suffix`, it must be asked only of such files, and is given no other language's.
        """
        self._summaries[name] = suffix, summarise

        @cache
        def of(path: str) -> Mapping[str, T]:
            facts = self.plain.facts(path)
            return _Tracked(self, _Keys(path), summarise(facts) if facts else {}, f"\0{name} ")

        return lambda path: of(path) if self.facts(path) else {}

    def memo(
        self,
        compute: Callable[P, T],
        *,
        in_cycle: Callable[P, T] | None = None,
        too_far: Callable[P, T] | None = None,
        is_brief: bool = False,
    ) -> Callable[P, T]:
        """Like `cache`, and whoever is given an answer has read what it rests on.

        `in_cycle` answers for a call that its own answer needs. With `too_far`, each call is a hop,
        and that answers for one at the end of too many. A brief answer lasts for one file.
        """
        kept: dict[Hashable, _Answer] = {}
        passing: dict[Hashable, _Answer] = {}
        waiting: set[Hashable] = set()
        self._passing.append(passing)
        cycles, hop = self.cycles, int(too_far is not None)

        def ask(*args: Any) -> Any:
            # A kept answer must not lead further than a new one would.
            known = passing.get(args) or kept.get(args)
            if known and (farthest := self._hops + known[2]) <= MOST_HOPS:
                self.reads.update(known[1])
                self._farthest = max(self._farthest, farthest)
                return known[0]
            if in_cycle and args in waiting:
                cycles.add(args)
                self.reads.add(_PARTIAL)
                return in_cycle(*args)  # type: ignore[call-arg]
            if too_far and self._hops == MOST_HOPS:
                self.reads.add(_PARTIAL)
                return too_far(*args)  # type: ignore[call-arg]
            waiting.add(args)
            outer, start, farthest = self.reads, self._hops, self._farthest
            self.reads = reads = set[Key]()
            self._hops = self._farthest = start + hop
            answer = compute(*args)  # type: ignore[call-arg]
            hops = self._farthest - start
            self.reads, self._hops, self._farthest = outer, start, max(farthest, start + hops)
            outer |= reads
            waiting.discard(args)
            if in_cycle:
                cycles.discard(args)
            if not is_brief and _PARTIAL not in reads:
                kept[args] = answer, tuple(reads), hops
            elif not cycles:  # An answer given inside a cycle is only part of the whole.
                passing[args] = answer, tuple(reads), 0 if _PARTIAL in reads else hops
            return answer

        return cast(Callable[P, T], ask)

    def begin(self) -> None:
        """Before each file, whose links must not depend on which were linked earlier."""
        for answers in self._passing:
            answers.clear()
        self.reads = set()

    def reads_beyond(self, path: str) -> list[Key]:
        """Two of its own keys stay, as any change to a subject with the same number gives one."""
        own = _number(path)
        others = (read for read in self.reads if read >> 32 != own and read != _PARTIAL)
        return [*others, key(path, _BYTES), key(path, _ALL)]

    def changed_tables(self, old: Mapping[str, Mapping[str, Any]]) -> Iterator[Key]:
        for name in {*old, *self.tables}:
            yield from _differences(
                f"\0table {name}", "", old.get(name, {}), self.tables.get(name, {})
            )

    def changed_file(
        self, path: str, entry: Entry | None, old: FileFacts | None, new: FileFacts | None
    ) -> Iterator[Key]:
        """Facts are None where there is no source file, or no telling what it held."""
        now = self.plain.files.get(path)
        if (entry and entry.mode) != (now and now.mode):
            yield from (key("\0files", path), key("\0files", _ALL))
        yield from (key(path, _BYTES), key("\0files", _BYTES))
        if not (old and new) or (old.unreadable, old.migration) != (new.unreadable, new.migration):
            yield key(path, _STATE)  # All who looked into it have read this.
            return
        yield from (key(path, aspect) for aspect in _changed_symbols(old.symbols, new.symbols))
        if names := old.symbols.keys() ^ new.symbols.keys():
            yield from (key(_DEFINERS, name) for name in (_ALL, *names))
        for name, (suffix, summarise) in self._summaries.items():
            if path.endswith(suffix):
                yield from _differences(path, f"\0{name} ", summarise(old), summarise(new))


@lru_cache(maxsize=2)  # The trees of one check mostly have the same paths.
def _first_in(paths: tuple[str, ...]) -> dict[str, int]:
    """In how many of the folders above it a file is the first with its suffix, if in any."""
    first = {(path.rpartition("/")[0], path.rpartition(".")[2]): path for path in reversed(paths)}
    in_order = sorted(first.items(), key=itemgetter(1), reverse=True)
    first = {(f, suffix): path for (_, suffix), path in in_order for f in folders_above(path)}
    return dict(Counter(first.values()))


def _differences(
    subject: str, prefix: str, old: Mapping[str, Any], new: Mapping[str, Any]
) -> Iterator[Key]:
    if old != new:
        names = (name for name in {*old, *new} if old.get(name, ...) != new.get(name, ...))
        yield from (key(subject, prefix + name) for name in (_ALL, *names))


def _changed_symbols(old: dict[str, Symbol], new: dict[str, Symbol]) -> Iterator[str]:
    kept = ([name for name in one if name in other] for one, other in ((old, new), (new, old)))
    listed = {name for pair in zip(*kept, strict=True) if pair[0] != pair[1] for name in pair}
    for name in {*old, *new}:
        before, after = old.get(name), new.get(name)
        if not (before and after) or _head(before) != _head(after):
            listed.add(name)
            yield from (name, name + _BODY, name + _ENTRIES, f"{owner_of(name)}\0{_short(name)}")
            continue
        if before.entries != after.entries:
            yield name + _ENTRIES
        if before.strings != after.strings or _refs(before) != _refs(after):
            yield name + _BODY
    for name in listed:
        yield from (_ALL, f"{owner_of(name)}\0{_ALL}")


def _refs(symbol: Symbol) -> list[Ref]:
    return [replace(ref, line=0) for ref in symbol.refs]
