"""The checks of projects whose own tool also fetches their packages."""

import re
import shutil
from collections.abc import Iterator

from gitgate.claims.manifests import inside
from gitgate.claims.policy import Verifier
from gitgate.runner.detect.project import Project, Proposal, within

# The first row that fits a folder wins: the files, the language, the tests and the install.
_TOOLS = (
    (("gradlew",), "java", "./gradlew test", None),
    (("mvnw",), "java", "./mvnw test", None),
    (("pom.xml",), "java", "mvn test", None),
    (("build.gradle", "build.gradle.kts"), "java", "gradle test", None),
    (("Gemfile",), "ruby", "bundle exec rake test", "bundle install"),
    (("composer.json",), "php", "composer test", "composer install"),
)


def proposals(project: Project) -> Iterator[Proposal]:
    yield from _go(project)
    yield from _rust(project)
    found: list[tuple[str, str]] = []
    for names, language, command, setup in _TOOLS:
        for folder in project.top_folders_with(*names):
            has_tests = language == "java" or any(
                project.below(folder, r"^(tests?|spec)/.*\.(rb|php)$")
            )
            if has_tests and not any(language == l and folder.startswith(f) for l, f in found):  # noqa: E741
                found.append((language, folder))
                verifier = Verifier(
                    within(folder, command),
                    "cone" if language == "java" else None,
                    setup=setup and within(folder, setup),
                )
                yield Proposal("tests", language, folder, verifier)


def from_makefile(project: Project) -> Iterator[Proposal]:
    if re.search(r"(?m)^test\s*:", project.text("Makefile")):
        yield Proposal("tests", "make", "", Verifier("make test"))


def _in_ci(project: Project, words: str) -> str | None:
    return next((line for job in project.ci_jobs for line in job if line.startswith(words)), None)


def _go(project: Project) -> Iterator[Proposal]:
    for folder in project.folders_with("go.mod"):
        if not any(project.below(folder, r"\.go$")):
            continue
        yield Proposal(
            "tests", "go", folder, Verifier(within(folder, "go test -count=1 ./..."), "cone")
        )
        if any(project.below(folder, r"^\.golangci\.\w+$")):
            doubt = "" if shutil.which("golangci-lint") else "golangci-lint is not installed"
            yield Proposal(
                "lint", "go", folder, Verifier(within(folder, "golangci-lint run")), doubt
            )
        elif _in_ci(project, "go vet"):
            yield Proposal("lint", "go", folder, Verifier(within(folder, "go vet ./...")))


def _rust(project: Project) -> Iterator[Proposal]:
    for folder in project.top_folders_with("Cargo.toml"):
        manifest = project.text(inside(folder, "Cargo.toml"))
        flags = " --workspace" if "[workspace]" in manifest else ""
        flags += " --locked" if inside(folder, "Cargo.lock") in project.files else ""
        yield Proposal(
            "tests", "rust", folder, Verifier(within(folder, f"cargo test{flags}"), "cone")
        )
        has_lints = "lints.clippy" in manifest or any(project.below(folder, r"^\.?clippy\.toml$"))
        if lint := _in_ci(project, "cargo clippy") or (has_lints and f"cargo clippy{flags}"):
            yield Proposal("lint", "rust", folder, Verifier(within(folder, lint)))
        if _in_ci(project, "cargo fmt") or any(project.below(folder, r"^\.?rustfmt\.toml$")):
            yield Proposal(
                "format", "rust", folder, Verifier(within(folder, "cargo fmt --all --check"))
            )
