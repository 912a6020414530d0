import pytest
from conftest import PATCH, RELATED, UNRELATED, Clone

from gitgate.languages.packages import reached_imports, read_pins
from gitgate.languages.python.packages import ECOSYSTEM


def test_the_list_can_be_handed_to_pytest(team):
    team.agent.commit(PATCH)
    team.agent.write(RELATED)
    listed = team.agent.gitgate("affected", "HEAD").stdout.split()
    assert listed == ["tests/test_cart.py", "tests/test_tax.py"]
    assert "2 passed" in team.agent.run("python", "-m", "pytest", *listed).stdout
    assert (
        Clone(team.agent.path / "tests").gitgate("affected", "main", "HEAD").stdout
        == "test_cart.py\n"
    )


def test_nothing_some_and_everything(team):
    for files, tests, everything in (
        ({"README.md": ""}, [], False),
        (UNRELATED, ["tests/test_text.py"], False),
        ({"pytest.ini": ""}, ["tests/test_tax.py", "tests/test_text.py"], True),
    ):
        team.agent.commit(files)
        answer = team.agent.json("affected", "HEAD~", "HEAD")
        assert (answer["tests"], answer["all_tests"], answer["exit"]) == (tests, everything, 0)


def test_a_definition_that_fails_on_import_gets_one_importer(team):
    team.agent.write({"shop/__init__.py": "def f():\n    return 1\n\n\nUNUSED = f()\n"})
    assert len(team.agent.json("affected")["tests"]) == 1


UV = """
[[package]]
name = "app"
source = { editable = "." }
dependencies = [{ name = "httpx" }, { name = "PyYAML" }, { name = "psycopg" }]
[package.dev-dependencies]
dev = [{ name = "pytest" }]
[[package]]
name = "httpx"
dependencies = [{ name = "idna" }]
[[package]]
name = "pytest"
dependencies = [{ name = "iniconfig" }]
"""
POETRY = """
[[package]]
name = "httpx"
[package.dependencies]
idna = "*"
[[package]]
name = "pytest"
[package.dependencies]
iniconfig = "*"
"""
COMPILED = """
httpx==1 \\
    --hash=sha256:00
    # via -r requirements.in
idna==1  # via httpx
iniconfig==1
    # via
    #   pytest
"""


@pytest.mark.parametrize(
    "path, text", [("uv.lock", UV), ("poetry.lock", POETRY), ("requirements.txt", COMPILED)]
)
@pytest.mark.parametrize(
    "package, reached",
    [("idna", {"httpx"}), ("pyyaml", {"yaml"}), ("psycopg", None), ("iniconfig", None)],
)
def test_a_bump_reaches_its_importers_or_everything(path, text, package, reached):
    pins = read_pins(path, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert reached_imports(ECOSYSTEM, [package], [pins], {"httpx", "yaml", "pytest"}) == reached


def test_without_a_graph_a_bump_reaches_every_third_party_import():
    pins = read_pins("requirements.txt", b"numpy==2\npandas>=2  # tables\n")
    assert reached_imports(ECOSYSTEM, ["numpy"], [pins], {"numpy", "pandas"}) == {"numpy", "pandas"}
