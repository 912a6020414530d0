"""The Python API, the MCP server, and the JSON Schema that describes what they give."""

import asyncio
import json
import os

import jsonschema
import msgspec
import pytest
from claims import PASSES, toml
from conftest import BREAKING, GITGATE, PATCH, RELATED, kinds
from mcp import Client, StdioServerParameters

from gitgate.api import Gate, UnknownStateError, UsageError, shapes
from gitgate.shapes import BY_VERB, json_schema


def test_an_orchestrator_lands_a_patch_from_another_folder(make_team):
    team = make_team(toml(PASSES))
    team.agent.commit(PATCH)
    team.drift(RELATED)
    gate = Gate(team.agent.path)
    printed = json.loads(team.agent.gitgate("check", "--json").stdout)
    assert gate.check() == printed and printed["owed"] == ["tests"]
    assert gate.affected("origin/main")["tests"] == ["tests/test_cart.py"]
    verified = gate.verify()
    assert verified["allowed"] and verified["id"] == verified["runs"][0]["id"] is not None
    assert gate.land()["outcome"] == "landed"
    with pytest.raises(UsageError):
        gate.check(action="land")
    team.remote.path.rename(team.folder / "gone")
    with pytest.raises(UnknownStateError):
        gate.check()


def test_a_result_converts_to_its_shape(make_team):
    team = make_team(toml(PASSES))
    team.agent.commit(PATCH)
    team.drift(BREAKING)
    answer = Gate(team.agent.path).verify()
    typed = msgspec.convert(answer, shapes.Check)
    assert (typed.findings[0].kind, typed.evidence[0].verifier) == ("signature", "tests")


def test_the_sdks_client_can_use_every_tool_and_cannot_approve(team):
    team.agent.commit(PATCH | {os.fsdecode(b"tests/test_caf\xe9.py"): "def test_x():\n    pass\n"})
    team.drift(BREAKING)
    command, *args = GITGATE
    server = StdioServerParameters(
        command=command, args=[*args, "mcp"], cwd=team.agent.path, env=dict(os.environ)
    )

    async def session():
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            offered = {tool.name for tool in (await client.list_tools()).tools}
            assert offered == {"check", "affected", "cone", "status", "note", "recall"}
            assert "signature" in kinds(await call("check"))
            assert len((await call("affected", old="HEAD~"))["tests"]) == 2
            assert "shop/cart.py::total" in str((await call("cone", subject="vat"))["dependents"])
            assert (await call("status", all=True))["worktrees"][0]["verdict"] == "replan"
            assert (await call("status", directory=str(team.colleague.path)))["branch"] == "main"
            made = await call("note", text="vat rounds down", on=["shop/tax.py::vat"])
            assert [note["id"] for note in (await call("recall"))["notes"]] == [made["id"]]
            refused = await client.call_tool("check", {"head": "--x"})
            assert refused.is_error and "unknown revision" in refused.content[0].text
            team.remote.path.rename(team.folder / "gone")
            assert (await call("check"))["verdict"] == "unknown"

    asyncio.run(session())


def test_every_verbs_output_fits_its_schema_and_has_no_other_keys(make_team):
    team = make_team(toml(PASSES, '[approvals.all]\npaths = ["shop/cart.py"]'))
    agent, seen = team.agent, set()

    def fitting(verb, *args):
        document, schema = (
            json.loads(agent.gitgate(verb, "--json", *args).stdout),
            json_schema(verb),
        )
        for name in schema["$defs"].keys() - {"Worktree", "Branch"}:
            schema["$defs"][name]["additionalProperties"] = False
        jsonschema.validate(document, schema)
        assert ("error" in document) == ("nowhere" in args)
        seen.add(verb)
        return document

    fitting("assume", "shop/tax.py::RATE")
    agent.commit(PATCH)
    note = fitting("note", "one", "--key", "k")["id"]
    for args in (["verify"], ["approve"], ["recall"], ["cone", "vat"], ["affected", "HEAD~"]):
        fitting(*args)
    team.drift(BREAKING)
    fitting("ack", fitting("check")["findings"][0]["id"], "--force", "--reason", "why")
    fitting("revoke", note, "--reason", "why")
    for args in (["status"], ["status", "--all"], ["land"], ["sync"], ["log", note], ["stats"]):
        fitting(*args)
    for args in (
        ["replay"],
        ["doctor"],
        ["check", "--branches", "w*"],
        ["verify", "--shard", "1/2"],
    ):
        fitting(*args)
    fitting("check", "--head", "nowhere")
    assert seen == set(BY_VERB)
    assert json.loads(agent.gitgate("schema").stdout) == json_schema("check")
