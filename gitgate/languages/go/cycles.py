"""Import cycles. They are the whole tree's to find, or each file would read all that it needs."""

import posixpath
from collections import defaultdict
from functools import cache

from gitgate.closure import closure
from gitgate.languages.core.facts import FileFacts, Kind
from gitgate.languages.core.interface import ON_IMPORT, Links, Node, shallow
from gitgate.languages.go.project import Project, Scope
from gitgate.languages.go.startup import IMPORTERS


class Cycles:
    def __init__(self, project: Project) -> None:
        self._project = project
        ends = project.modules.import_ends

        def own_imports(facts: FileFacts) -> dict[str, str]:
            """Most edits of imports are of libraries', and need not have the tree read again."""
            paths = {n: s.values[0][0] for n, s in facts.symbols.items() if s.kind == Kind.IMPORT}
            return {name: path for name, path in paths.items() if posixpath.basename(path) in ends}

        self._ends = project.tree.table("go import ends", dict.fromkeys(ends))
        self._imports = project.tree.summary("go own imports", own_imports, ".go")

    def link(self, links: Links) -> None:
        """A cycle fails the build of its packages, and any import that leads to one may be why."""
        project, imported, sure = self._project, defaultdict(set), []
        paths = [path for paths in project.folders.values() for path in paths]
        project.tree.prepare(paths)
        len(self._ends)  # The summaries rest on it.
        for file in map(project.file, paths):
            for name, path in self._imports(file.path).items():
                if location := project.locate(file.scope.folder, path):
                    imported[file.scope].update([] if file.is_test else [Scope(location.folder)])
                    sure += [(file, name, Scope(location.folder))] if location.is_sure else []

        @cache
        def needed_by(scope: Scope) -> set[Scope]:
            return set(closure([scope], imported.__getitem__))

        for file, name, scope in sure:
            if file.scope in needed_by(scope):
                causes = shallow(Node(file.path, name)), file.scope.part(IMPORTERS)
                links.edges[Node(file.path, ON_IMPORT)].update(causes)
