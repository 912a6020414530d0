"""The manual's examples run, and its reference matches the code."""

import inspect
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml
from conftest import PATCH, policy
from tree_sitter_language_pack import get_parser

from gitgate.api import Gate
from gitgate.claims import policy as policies
from gitgate.claims.record import Claim
from gitgate.cli.main import gitgate

ROOT = Path(__file__).resolve().parent.parent
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
ROOT_CONTEXT = click.Context(gitgate)
VERBS = {n: gitgate.get_command(ROOT_CONTEXT, n) for n in gitgate.list_commands(ROOT_CONTEXT)}
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
INDENTED = re.compile(r"(?m)(?<=\n\n)(?:^    .*\n)+")
WITH_OUTPUT = re.compile(r"(?m)^```sh\n([^`]*)^```\n(?:\n```text\n((?s:.*?))^```$)?")
ID_OR_TIME = re.compile(r"\b[0-9a-f]{7}\b|\b\d+\.\d+(?= ?s\b)")


def page(name):
    return PAGES[ROOT / "docs" / name]


def section(name, heading):
    return re.split(r"(?m)^## ", page(name).split(f"# {heading}\n")[1])[0]


def blocks(language):
    found = [b for text in PAGES.values() for kind, b in FENCED.findall(text) if kind == language]
    assert found
    return found


def first_column(text):
    return {n for cell in re.findall(r"(?m)^\|([^|]*)", text) for n in re.findall("`(.*?)`", cell)}


def follow(steps, folder):
    """Types each step into one shell. `...` in the shown output stands for any text."""
    script = "".join(f"{commands}printf '\\0'\n" for commands, _ in steps)
    printed = subprocess.run(
        ["bash", "-c", f"trap 'echo a command failed' ERR\n{script}"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    ).stdout
    for (commands, shown), output in zip(steps, printed.split("\0")[:-1], strict=True):
        pattern = ".*".join(map(re.escape, ID_OR_TIME.sub("#", shown).split("...")))
        assert re.fullmatch(pattern, ID_OR_TIME.sub("#", output), re.DOTALL), (
            f"{commands}\n{output}"
        )


def test_the_tour_prints_what_it_shows(tmp_path):
    steps = WITH_OUTPUT.findall(page("tour.md"))
    assert len(steps) == page("tour.md").count("```sh") > 0
    follow(steps, tmp_path)


def test_a_hook_can_be_tried_by_hand(team):
    (step,) = [step for step in WITH_OUTPUT.findall(page("agents.md")) if step[1]]
    follow([step], team.agent.path)


def test_the_python_example_lands_a_patch(make_team):
    team = make_team(policy("true"))
    (worktree := team.clone("worktrees/retry")).commit(PATCH)
    (example,) = [code for kind, code in FENCED.findall(page("agents.md")) if kind == "python"]
    done = subprocess.run([sys.executable, "-c", example], cwd=team.folder, capture_output=True)
    assert done.stdout == b"landed\n", done.stderr
    assert team.remote.git("rev-parse", "main") == worktree.git("rev-parse", "HEAD")


def test_the_policies_load():
    # The pages for contributors may show a scenario, which is TOML too.
    for example in (code for code in blocks("toml") if "verdict" not in tomllib.loads(code)):
        assert policies.parse_policy(example.encode(), example) != policies.Policy()


def gitgate_commands(node):
    if node.type == "command" and node.child_by_field_name("name").text == b"gitgate":
        words = node.children_by_field_name("argument")
        yield shlex.split(b" ".join(word.text for word in words).decode())
    for child in node.children:
        yield from gitgate_commands(child)


def test_the_command_lines_parse():
    scripts = [
        *blocks("sh"),
        *(block for text in PAGES.values() for block in INDENTED.findall(FENCED.sub("", text))),
        *(verb.epilog.partition("Example:")[2] for verb in VERBS.values()),
    ]
    trees = (get_parser("bash").parse(script.encode()) for script in scripts)
    lines = [words for tree in trees for words in gitgate_commands(tree.root_node)]
    assert len(lines) > len(VERBS)  # Each has an example in its help.
    for name, *words in lines:
        VERBS[name].make_context(name, words, obj={})


def flags(name):
    options = (param for param in VERBS[name].params if isinstance(param, click.Option))
    return {option.opts[0] for option in options}


def test_commands_in_prose_exist():
    for path, text in PAGES.items():
        for name, rest in re.findall(r"`gitgate ([a-z]+)([^`]*)`", text):
            own = set(re.findall(r"(?<= )--[\w-]+", rest.partition(" -- ")[0]))
            assert name in VERBS and own <= flags(name) | {"--help"}, (path, name, rest)


@pytest.mark.parametrize(
    ("name", "heading", "keys"),
    [
        (
            "policy.md",
            "Top-level keys",
            {*policies.Policy.__struct_fields__} - {"verifiers", "approvals", "probes", "trust"},
        ),
        ("policy.md", "Verifiers", policies.Verifier.__struct_fields__),
        ("policy.md", "Approval rules", policies.ApprovalRule.__struct_fields__),
        ("policy.md", "Probes", policies.Probe.__struct_fields__),
        ("policy.md", "Signers", policies.Trusted.__struct_fields__),
    ],
)
def test_a_table_has_exactly_the_keys_of_the_code(name, heading, keys):
    assert first_column(section(name, heading)) == set(keys)


def test_the_stored_claim_has_the_documented_fields():
    table = page("claims.md").split("| Field of a claim")[1]
    assert first_column(table) == set(Claim.__struct_fields__)


def test_the_action_has_the_documented_inputs():
    table = section("pull-requests.md", "Set up").split("| Input")[1]
    assert first_column(table) == set(yaml.safe_load((ROOT / "action.yml").read_text())["inputs"])


def test_the_api_has_the_documented_methods():
    def signature(name):
        full = str(inspect.signature(getattr(Gate, name))).partition(" -> ")[0]
        return f"{name}({', '.join(re.findall(r'(?<=, )([*]|[a-z_]+(?=:))', full))})"

    methods = {signature(name) for name in vars(Gate) if not name.startswith("_")}
    assert first_column(section("agents.md", "Python API")) == {"Gate(folder)", *methods}


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves_and_every_page_is_linked():
    broken, linked = [], {ROOT / "README.md"}
    for path, text in PAGES.items():
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", text)):
            name, _, anchor = link.partition("#")
            file = (path.parent / name).resolve() if name else path
            linked |= {file} - {path}
            if not file.exists() or (anchor and anchor not in anchors(file.read_text())):
                broken.append((path.name, link))
    assert broken == []
    assert PAGES.keys() - linked == set()
