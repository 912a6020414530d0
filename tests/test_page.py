"""`check --html`: what the page says, and how a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import scenario
from conftest import BREAKING, PATCH, RELATED, SHOP, UNRELATED, Clone, policy

from gitgate.candidate.resolve import Request, resolve
from gitgate.commands.check import report_on
from gitgate.commands.lineage import lineages
from gitgate.git.repo import Repo
from gitgate.views.page.document import render_page

HOSTILE = '"><img src=x onerror=alert(1)><script>alert(1)</script></svg>&amp;\u202e'
HOSTILE_FILE = '"><img src=x onerror=alert(1)>\n\udcff' + "long" * 40 + ".bin"
# The page allows no script, so one that frames it does the measuring.
HARNESS = """<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames).map(frame => {
  const page = frame.document, all = selector => [...page.querySelectorAll(selector)];
  const folded = page.documentElement.scrollHeight;
  const svg = all("svg").find(one => one.checkVisibility());
  const link = svg.querySelector("a").getAttribute("href");
  frame.location.hash = link;
  const leads = page.querySelector(link).checkVisibility();
  all("details").slice(0, 30).forEach(one => one.open = true);
  const script = page.createElement("script");
  script.textContent = "window.ran = true";
  page.head.append(script);
  return {
    folded, leads, ran: !!frame.ran, foreign: all("body img, body script").length,
    findings: all(".finding").length,
    lost: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    spilt: [...svg.querySelectorAll(".box text")].filter(text =>
      text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width).length,
    background: frame.getComputedStyle(page.body).backgroundColor,
  };
}));
</script>"""


def judged(clone, target=None):
    return report_on(resolve(Repo.discover(clone.path), Request(target=target)))


def page_of(clone):
    return render_page(judged(clone))


def parsed(page):
    return ElementTree.fromstring(re.search("(?s)<body>.*</body>", page)[0])


def text(element):
    return "".join(element.itertext())


def having(element, name):
    return [one for one in element.iter() if name in one.get("class", "").split()]


def diffs(page, kind):
    """The changed lines of the first finding of a kind: the patch's, and the target's."""
    pair = having(parsed(page).find(f".//*[@id='{kind}']"), "pair")[0]
    signs = {"ins": "+", "del": "-"}
    return [
        [signs[row.tag] + text(row).strip() for row in side.iter() if row.tag in signs]
        for side in pair
    ]


def crowd(make_team):
    """500 new calls, of functions whose signature the target changes."""

    def library(extra):
        return {
            f"lib/part{n}.py": "".join(
                f"def step_{n}_{i}(order{extra}):\n    return order\n\n\n" for i in range(25)
            )
            for n in range(20)
        }

    team = make_team(library(""), {"lib/__init__.py": ""})
    team.agent.commit(
        {
            f"app/flow{n}.py": f"from lib import part{n}\n"
            + "".join(
                f"\n\ndef flow_{n}_{i}(order):\n    return part{n}.step_{n}_{i}(order)\n"
                for i in range(25)
            )
            for n in range(20)
        }
    )
    team.drift(library(", clock"), "Inject the clock")
    return team


def hostile(team):
    team.agent.git("switch", "--quiet", "--create", "<b>$(x)</b>")
    line = f"# {HOSTILE}{'x' * 5000}\n"
    cart = PATCH["shop/cart.py"].replace("total(cents):\n", f"{'合計' * 60}(cents):\n    {line}")
    ours = {"shop/cart.py": cart, HOSTILE_FILE: b"\0ours", "big.csv": "a\n" * 600_000}
    team.agent.commit(ours, HOSTILE)
    team.drift({**BREAKING, HOSTILE_FILE: b"\0theirs", "big.csv": "b\n"}, HOSTILE)
    return team


def test_the_command_writes_the_verdict_the_next_step_and_both_diffs(team, tmp_path):
    team.agent.commit(PATCH)
    team.drift({**BREAKING, **UNRELATED}, "Tax by zone")
    done = team.agent.gitgate("check", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert done.returncode == 11 and text(parsed(page).find(".//h1")) == "replan merge blocked"
    assert done.stdout.splitlines()[-1].removeprefix("next: ") in text(parsed(page))
    assert diffs(page, "signature") == [
        ["+def total(cents):", "+return cents + vat(cents)"],
        ["-def vat(cents):", "+def vat(cents, *, zone):"],
    ]
    drawn = text(parsed(page).find(".//svg"))
    assert all(word in drawn for word in ("total", "signature", "vat"))
    assert "Tax by zone" in page and not re.search(r'https?:|url\(|src=|href="[^#]', page)


def test_without_findings_the_cones_are_apart(team):
    team.agent.commit(PATCH)
    assert "The target has not moved." in page_of(team.agent)
    team.drift(UNRELATED)
    page = parsed(page_of(team.agent))
    assert text(page.find(".//h1")) == "irrelevant merge allowed"
    assert "text.py" in text(page.find(".//svg")) and "They do not meet." in text(page)
    assert not having(page, "finding") and not having(page, "edge")


def test_a_third_symbol_shows_both_changes_that_it_reaches(make_team):
    both = "from shop import tax, text\n\n\ndef label():\n    return tax.vat(1), text.slug('')\n"
    team = make_team({"shop/label.py": both})
    team.agent.commit({**UNRELATED, "shop/other.py": "def other():\n    pass\n"})
    team.drift(RELATED)
    assert diffs(page_of(team.agent), "shared-observer") == [
        ["-return title.lower()", "+return title.strip().lower()"],
        ["-return cents * RATE // 100", "+return RATE * cents // 100"],
    ]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("go/package-moved-under-new-import", "lib/old/x.go"),
        ("python/registering-imports-reordered", "app/__init__.py"),
    ],
)
def test_a_change_that_the_chain_does_not_name_is_found(name, path, tmp_path):
    (folder := tmp_path / "repo").mkdir()
    scenario.build(scenario.load(scenario.REPOS / f"{name}.toml"), folder)
    finding = having(parsed(render_page(judged(Clone(folder), "main"))), "finding")[0]
    assert path in text(having(finding, "drift")[0])


def test_a_conflict_shows_the_lines_that_clash(make_team):
    lines = "".join(f"line {number}\n" for number in range(900))
    team = make_team({"list.txt": lines})
    team.agent.commit({"list.txt": lines.replace("e 800\n", "e ours\n").replace("e 1", "e one")})
    team.drift({"list.txt": lines.replace("e 800\n", "e theirs\n")})
    assert diffs(page_of(team.agent), "conflict") == [
        ["-line 800", "+line ours"],
        ["-line 800", "+line theirs"],
    ]


def test_a_silent_revert_shows_the_commit_that_it_undoes(team):
    team.drift(RELATED)
    team.agent.git("pull", "--quiet", "origin", "main")
    team.agent.commit({**PATCH, "shop/tax.py": SHOP["shop/tax.py"]})
    assert diffs(page_of(team.agent), "silent-revert") == [
        ["-return RATE * cents // 100", "+return cents * RATE // 100"],
        ["-return cents * RATE // 100", "+return RATE * cents // 100"],
    ]


def test_evidence_leads_back_to_the_original_run(make_team):
    team = make_team(policy(scope="cone"))
    team.agent.commit(PATCH)
    assert "tests has not run" in page_of(team.agent)
    original = team.agent.json("verify")["evidence"][0]["id"]
    team.drift(RELATED)
    narrowed = team.agent.json("verify")["evidence"][0]["id"]
    team.agent.gitgate("assume", "path:README.md")
    team.agent.gitgate("approve")
    report = judged(team.agent)
    assert [claim.id for claim in lineages(report)[narrowed].claims] == [narrowed, original]
    run, approval, assumption = parsed(render_page(report)).iter("article")
    first, second = map(text, run.iter("li"))
    assert first.startswith(narrowed[:12]) and "owed test" in first
    assert second.startswith(f"derived from {original[:12]} · original run: the whole command")
    assert "approval of" in text(approval) and "README.md" in text(assumption)


def test_other_peoples_text_stays_text_and_what_is_left_out_is_said(team):
    page = page_of(hostile(team).agent)
    shown = text(parsed(page.encode().decode()))
    assert not re.search("<(img|script)|\u202e", page) and len(page) < 100_000
    assert HOSTILE.replace("\u202e", r"\u202e") in shown and "<b>$(x)</b>" in shown
    assert r"\n\udcff" in shown and "binary file added" in shown
    assert "it is over 1 MiB" in shown and "more characters)" in shown


def test_the_size_is_bounded(team):
    team.agent.commit({"wide.txt": f"{'<' * 700}\n" * 300})
    team.drift({"wide.txt": "narrow\n"})
    report = judged(team.agent)
    many = tuple(replace(report.findings[0], versions=(str(n),)) for n in range(2500))
    page = render_page(replace(report, findings=many))
    assert len(page) < 8_000_000 and "more lines left out" in page
    assert re.search(r"500 more findings left out; the diffs of [\d,]+ findings left out", page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_it_is_readable_in_a_browser(make_team, tmp_path):
    team = crowd(make_team)
    report = judged(team.agent)
    page = render_page(report)
    assert sum(finding.kind == "signature" for finding in report.findings) == 500
    assert page.count("What the target did") == len(report.findings) and "left out" not in page
    (tmp_path / "crowd.html").write_text(page, encoding="utf-8")
    team.agent.git("switch", "--quiet", "--detach", team.base)
    (tmp_path / "odd.html").write_text(page_of(hostile(team).agent), encoding="utf-8")
    views = [(n, *look) for n in ("crowd", "odd") for look in ((1200, "light"), (360, "dark"))]
    frames = (
        f'<iframe src="{name}.html" style="width:{width}px;height:600px;color-scheme:{scheme}">'
        "</iframe>"
        for name, width, scheme in views
    )
    (harness := tmp_path / "harness.html").write_text(HARNESS + "".join(frames))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" if os.geteuid() == 0 else ""
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    for (name, _, scheme), view in zip(views, seen, strict=True):
        faults = [key for key in ("ran", "foreign", "lost", "overflow", "spilt") if view[key]]
        assert not faults and view["leads"], (name, scheme, view)
        assert (
            view["background"] == {"light": "rgb(255, 255, 255)", "dark": "rgb(15, 19, 24)"}[scheme]
        )
    assert seen[0]["findings"] == len(report.findings) and seen[0]["folded"] < 2000


def test_a_name_is_no_statement_or_markdown_to_mermaid(team):
    team.agent.write({"1. direction TB.py": "def odd():\n    pass\n"})
    drawn = team.agent.gitgate("cone", "1. direction TB.py", "--format", "mermaid").stdout
    assert 'subgraph cone["#49;. direction#32;TB.py"]' in drawn
