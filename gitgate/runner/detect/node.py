"""A Node.js project's tests, type checker, linters, build and install."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from gitgate.claims.manifests import inside, package_json, scripts_of, table
from gitgate.claims.policy import Verifier
from gitgate.claims.steps import expanded, steps_of
from gitgate.runner.detect.project import Project, Proposal, within
from gitgate.runner.packages.installs import NODE_LOCKS, node_manager, node_root

_SCRIPTS = {
    "tests": ("test", "test:unit"),
    "types": (
        "typecheck",
        "type-check",
        "check-types",
        "check:types",
        "test:types",
        "types",
        "tsc",
    ),
    "lint": ("lint", "lint:check", "check"),
    "format": ("format:check", "check:format", "check-format", "fmt:check", "prettier:check"),
    "build": ("build",),
}
_SETUPS = {
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
    "bun": "bun install --frozen-lockfile",
}
_DEPENDENCIES = ("dependencies", "devDependencies")
_EVERYWHERE = {"npm": "npm run {} --workspaces --if-present", "pnpm": "pnpm -r run {}"}
_IS_NO_CHECK = re.compile(r"no test specified|--(write|fix|apply|watch)(?![\w=-])|\s-w$").search
_TEST_FILE = r"(^|/)(tests?|__tests__)/.*\.[cm]?[jt]sx?$|\.(test|spec)\.[cm]?[jt]sx?$"


def proposals(project: Project) -> Iterator[Proposal]:
    packages = project.folders_with("package.json")
    for root in sorted({node_root(folder, project.files) or "" for folder in packages}):
        members = [f for f in packages if f != root and node_root(f, project.files) == root]
        yield from _Node(project, root, members).proposals()


class _Node:
    def __init__(self, project: Project, root: str, members: list[str]) -> None:
        self._project, self._root, self._members = project, root, members
        self._manager = node_manager(root, project.files)
        self._manifest = package_json(project.read, root)

    def _has(self, *names: str) -> bool:
        return any(inside(self._root, name) in self._project.files for name in names)

    def proposals(self) -> Iterator[Proposal]:
        commands = {purpose: self._command(purpose) for purpose in _SCRIPTS}
        commands["types"] = commands["types"] or self._tsc(commands)
        setup = (
            _SETUPS[self._manager] if self._has(*NODE_LOCKS) else "npm install --no-package-lock"
        )
        is_built = commands["build"] and self._uses_built_files()
        generate = "npx --no-install prisma generate" if self._declares("prisma") else None
        for purpose, command in commands.items():
            if not command or (purpose == "build" and is_built and commands["tests"]):
                continue
            builds = is_built and purpose != "build" and not self._runs(command, commands["build"])
            build = " && ".join(filter(None, [generate, commands["build"] if builds else None]))
            verifier = Verifier(
                within(self._root, command),
                "cone" if purpose == "tests" else None,
                setup=within(self._root, setup),
                build=within(self._root, build) if build and purpose != "format" else None,
            )
            yield Proposal(purpose, "node", self._root, verifier)

    def _command(self, purpose: str) -> str | None:
        def has(folder: str, name: str) -> bool:
            script = scripts_of(self._project.read, folder).get(name)
            return bool(script and not _IS_NO_CHECK(script))

        manager = self._manager
        for name in _SCRIPTS[purpose]:
            if has(self._root, name):
                return (
                    f"{manager} test"
                    if name == "test" and manager != "bun"
                    else f"{manager} run {name}"
                )
        is_workspace = "workspaces" in self._manifest or self._has("pnpm-workspace.yaml")
        for name in _SCRIPTS[purpose] if is_workspace and manager in _EVERYWHERE else ():
            holders = [f for f in self._members if name in scripts_of(self._project.read, f)]
            if holders and all(has(folder, name) for folder in holders):
                if manager == "npm" and purpose == "build":  # It goes by the order of its list.
                    return f"npm run {name} {shlex.join(self._in_order(holders))}"
                return _EVERYWHERE[manager].format(name)
        return None

    def _in_order(self, folders: list[str]) -> Iterator[str]:
        """npm's flags for these packages, each after those that it depends on."""
        manifests = {f: package_json(self._project.read, f) for f in folders}
        needs = {
            folder: [
                f
                for f in folders
                if f != folder
                and any(manifests[f].get("name") in table(own, key) for key in _DEPENDENCIES)
            ]
            for folder, own in manifests.items()
        }
        with suppress(CycleError):
            folders = list(TopologicalSorter(needs).static_order())
        return (f"--workspace={posixpath.relpath(f, self._root or '.')}" for f in folders)

    def _tools(self, command: str | None) -> list[tuple[str, ...]]:
        steps = steps_of(command or "", self._root)
        return [step.tool for step in expanded(steps, self._project.files, self._project.read)]

    def _runs(self, command: str, other: str | None) -> bool:
        return set(self._tools(other)) <= set(self._tools(command))

    def _declares(self, package: str) -> bool:
        return any(package in table(self._manifest, key) for key in _DEPENDENCIES)

    def _tsc(self, commands: dict[str, str | None]) -> str | None:
        """Where no script checks the types already."""
        is_run = any(t[0].endswith("tsc") for c in commands.values() for t in self._tools(c))
        if is_run or not (self._has("tsconfig.json") and self._declares("typescript")):
            return None
        has_references = '"references"' in self._project.text(inside(self._root, "tsconfig.json"))
        return f"npx --no-install tsc {'-b' if has_references else '--noEmit'}"

    def _uses_built_files(self) -> bool:
        """Whether a package of the workspace, or a test, leads to a file that git does not hold."""
        project = self._project
        for folder in (self._root, *self._members):
            manifest = package_json(project.read, folder)
            entries = repr([manifest.get(key) for key in ("main", "module", "exports", "bin")])
            named = re.findall(r"'([\w./-]+\.[cm]?js)'", entries)
            if any(inside(folder, path) not in project.files for path in named):
                return True
        tests = project.text(*project.below(self._root, _TEST_FILE))
        scripts = " ".join(" ".join(tool) for tool in self._tools(self._command("tests")))
        folders = set(
            re.findall(r"""(?:\./|\s)(dist|build|lib|out)(?=[/'"\s])""", f"{tests} {scripts} ")
        )
        tracked = {part for path in project.files for part in posixpath.dirname(path).split("/")}
        return bool(folders - tracked) or f"""'{self._manifest.get("name")}'""" in tests.replace(
            '"', "'"
        )
