"""Modules that no other imports. If they run at all, a library has found them."""

from collections.abc import Callable, Iterable

from gitgate.graph.relations import Relations
from gitgate.languages.core.interface import EVERYTHING, IF_UNNAMED, IMPORTED, Node, node, split


class UnnamedModules:
    """Links a file's IF_UNNAMED to all of it, as a walk comes to either."""

    def __init__(self, linked: Relations, add: Callable[[Node, Iterable[Node]], None]) -> None:
        self._linked, self._add = linked, add
        self._files: set[str] = set()

    def need_all(self) -> None:
        self.need_uses(self._linked.users)

    def need_uses(self, nodes: Iterable[Node]) -> None:
        self._link({split(n)[0] for n in nodes if n.endswith(IF_UNNAMED)})

    def need_users(self, nodes: Iterable[Node]) -> None:
        files = (split(n)[0] for n in nodes if n.endswith(EVERYTHING))
        self._link({file for file in files if node(file, IF_UNNAMED) in self._linked.users})

    def _link(self, files: set[str]) -> None:
        new, users = files - self._files, self._linked.users
        self._files |= new
        self._linked.need_users([node(f, door) for f in new for door in (IMPORTED, EVERYTHING)])
        for file in new:
            # Whoever takes it whole may only be spelling its name for a library.
            whole = node(file, EVERYTHING)
            importers = set(users.get(node(file, IMPORTED), ())).difference(users.get(whole, ()))
            if all(split(user)[0] in ("", file) for user in importers):
                self._add(node(file, IF_UNNAMED), [whole])
