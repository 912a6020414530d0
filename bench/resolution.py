"""How many of a repository's imports of its own code resolve, and what else is called broken.

python bench/resolution.py CLONE [REVISION]
"""

import sys
from pathlib import Path

from gitgate.cache.snapshot import Snapshots
from gitgate.git.repo import Repo
from gitgate.languages.registry import language_of


def main(clone: str, revision: str = "HEAD") -> None:
    repo = Repo.discover(Path(clone))
    tree = Snapshots(repo)[repo.tree(revision)]
    tree.prepare(tree.sources)
    for language in tree.languages:
        own = (path for path in tree.sources if language_of(path) is language)
        links = {path: tree.index().link(path) for path in own}
        imports = [(path, *item) for path in links for item in links[path].own_imports.items()]
        missed = [f"{path}: {name}" for path, name, resolves in imports if not resolves]
        opaque = [f"{p}: {f.unreadable}" for p in links if (f := tree.facts(p)) and f.unreadable]
        broken = [
            f"{problem.user}:{problem.line} {problem.kind} {problem.subject} {problem.detail}"
            for found in links.values()
            for problem in found.all_problems
        ]
        print(
            f"{language.name}: {len(links)} files, {len(opaque)} opaque;"
            f" {len(imports) - len(missed)} of {len(imports)} imports resolve;"
            f" {sum(len(found.tests) for found in links.values())} tests; {len(broken)} problems"
        )
        for title, rows in (("unresolved", missed), ("opaque", opaque), ("problem", broken)):
            print(*(f"  {title} {row}\n" for row in rows), sep="", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
