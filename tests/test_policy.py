import pytest
from conftest import PATCH, UNRELATED, kinds, policy

from gitgate.claims.policy import parse_policy
from gitgate.errors import UsageError


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("verifier = {}", "did you mean 'verifiers'"),
        ("target = 1", "Expected `str | null`"),
        ("[verifiers.a]", "missing required field `command`"),
        ("[verifiers.a]\ncommand = ' '", "verifiers.a"),
        ("[verifiers.a]\ncommand = 'x'\nscope = 'cones'", "cone, inputs or tree"),
        ("[verifiers.a]\ncommand = 'x'\nscope = 'inputs'", "lists none"),
        ("[verifiers.a]\ncommand = 'x'\ntimeout = -1", "timeout"),
        ("[verifiers]\na = 'x'", "verifiers.a"),
        ("target = ", "end of document"),
    ],
)
def test_a_bad_policy_names_its_fault(text, complaint):
    with pytest.raises(UsageError) as raised:
        parse_policy(text.encode(), "the policy")
    assert complaint in f"{raised.value.message} {raised.value.hint}"


def test_a_policy_as_windows_saves_it():
    text = policy()[".gitgate.toml"]
    assert parse_policy(text.replace("\n", "\r\n").encode("utf-8-sig"), "") == parse_policy(
        text.encode(), ""
    )
    with pytest.raises(UsageError, match="not UTF-8"):
        parse_policy(text.encode("utf-16"), "")


def test_a_patch_cannot_loosen_its_own_gate(make_team):
    team = make_team(policy("false"))
    team.agent.commit({**PATCH, **policy("true")})
    assert team.agent.gitgate("check", "--verify").returncode == 1
    team.agent.commit({".gitgate.toml": False})
    assert team.agent.check()["owed"] == ["tests"]


@pytest.mark.parametrize("broken", [policy("false"), {".gitgate.toml": "oops ="}])
def test_a_patch_of_the_policy_alone_can_repair_it(make_team, broken):
    team = make_team(broken)
    team.agent.commit(policy("true"))
    answer = team.agent.check("--verify")
    assert answer["exit"] == 0 and answer["notes"][0].endswith(" is used")


def test_without_one_on_the_target_the_patchs_is_used_and_not_run(team):
    team.agent.write(policy("touch ran"))
    assert "has no policy, so this patch's is used" in team.agent.gitgate("check").stdout
    assert not (team.agent.path / "ran").exists()


def test_a_changed_policy_is_a_finding_but_a_comment_is_not(make_team):
    team = make_team(policy("true"))
    team.agent.commit(PATCH)
    team.drift({".gitgate.toml": "# ours\n" + policy("true")[".gitgate.toml"]})
    assert team.agent.check()["verdict"] == "irrelevant"
    team.drift(policy("make test"))
    assert kinds(team.agent.check()) == {"policy"}


def test_exclusive_group(make_team):
    team = make_team({".gitgate.toml": '[exclusive]\nshop = ["shop/**"]\n'})
    team.agent.commit(PATCH)
    team.drift(UNRELATED)
    assert kinds(team.agent.check()) == {"exclusive"}
