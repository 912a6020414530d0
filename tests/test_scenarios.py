import pytest
import scenario as scenarios
from conftest import Clone, kinds
from linked import stored_links

from gitgate.cache.snapshot import Snapshots
from gitgate.candidate.judge import judge
from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.git.repo import Repo
from gitgate.graph import flow
from gitgate.shapes import document
from gitgate.views.documents import check_result

EXIT_CODES = {"irrelevant": 0, "reverify": 10, "replan": 11}


def selects(answer, test):
    return answer["all_tests"] or any(
        f"{test}::".startswith(f"{chosen}::") or chosen.startswith(f"{test}::")
        for chosen in answer["tests"]
    )


@pytest.mark.parametrize(
    "path", sorted(scenarios.REPOS.glob("*/*.toml")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_scenario(path, tmp_path, monkeypatch):
    scenario, clone = scenarios.load(path), Clone(tmp_path / "repo")
    clone.path.mkdir()
    scenarios.build(scenario, clone.path)
    repo = Repo.discover(clone.path)
    trees = Snapshots(repo)
    report = report_on(resolve(repo, Request(target="main")), trees)
    answer = document(check_result(report))
    assert answer["verdict"] in scenario["verdict"], answer["findings"]
    assert report.exit_code == EXIT_CODES[answer["verdict"]]
    if "finding" in scenario:
        assert scenario["finding"] in kinds(answer)
    assert [test for test in scenario.get("selects", []) if not selects(answer, test)] == []
    exactly = answer | {"tests": report.selection.exact}
    assert [test for test in scenario.get("spares", []) if selects(exactly, test)] == []
    drift = clone.git("rev-parse", "main")
    for finding in answer["findings"]:
        assert finding["commit"] == drift
        assert finding["path"] and finding["line"] >= 1 and finding["chain"], finding
    swapped = report_on(resolve(repo, Request(head="main", target="work")), trees)
    assert swapped.verdict == answer["verdict"]
    # The same again with links taken over from the base, and cones that share a hub's.
    merged = report.situation.merge.tree
    cold = stored_links(trees[merged])
    (repo.cache_dir / "links.sqlite").unlink()
    monkeypatch.setattr(flow, "WORTH_A_HUB", 0)
    warm = Snapshots(repo)
    stored_links(warm[repo.tree("main~")])
    assert judge(report.situation, warm) == (report.findings, report.selection)
    assert stored_links(warm[merged]) == cold
