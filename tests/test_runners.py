"""In a mixed repository, each verifier is owed only for its own part."""

import shutil

import pytest
from conftest import BARE_PYTEST, PATCH, RELATED, states

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


def suite(name, expression, expected):
    return (
        "const test = require('node:test');\nconst assert = require('node:assert');\n"
        f"const {{ {name} }} = require('../money');\n"
        f"test('{name}', () => assert.equal({expression}, {expected}));\n"
    )


MONEY = "exports.cents = (n) => n * 100;\n\nexports.half = (n) => n / 2;\n"
WEB = {
    "web/package.json": '{"name": "web"}\n',
    "web/money.js": MONEY,
    "web/test/half.test.js": suite("half", "half(4)", 2),
}
WEB_PATCH = {"web/test/cents.test.js": suite("cents", "cents(1)", 100)}


def verified(make_team, web_command):
    verifiers = {"python": BARE_PYTEST, "web": web_command}
    text = "".join(
        f'[verifiers.{name}]\ncommand = "{command}"\nscope = "cone"\n'
        for name, command in verifiers.items()
    )
    team = make_team(WEB, {".gitgate.toml": text})
    team.agent.commit(PATCH | WEB_PATCH)
    assert team.agent.gitgate("verify").returncode == 0
    return team


def test_drift_in_one_language_owes_one_verifier(make_team):
    team = verified(make_team, "cd web && TZ=UTC node --test")
    team.drift({"web/money.js": MONEY.replace("n * 100", "100 * n")})
    assert states(team.agent.check()) == {"python": "carried", "web": "stale"}
    done = team.agent.gitgate("verify")
    assert done.returncode == 0 and "cd web && TZ=UTC node" in done.stderr
    assert "cents" in done.stdout and "reran 1 of 2" in done.stderr
    team.drift(RELATED)
    assert states(team.agent.check()) == {"python": "stale", "web": "carried"}
    team.drift({"web/money.js": MONEY.replace("100", "10")})
    assert team.agent.gitgate("verify", "web").returncode == 1
