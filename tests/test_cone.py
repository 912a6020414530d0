"""`gitgate cone`: both cones, the reasons, and the four formats."""

import re

import pytest
from conftest import PATCH, SHOP, Clone

ZOO = {
    "zoo/__init__.py": "",
    "zoo/sounds.json": '{"dog": "woof"}\n',
    "zoo/animals.py": (
        "from __future__ import annotations\n\n\n"
        "class Dog:\n    def speak(self):\n        return open('zoo/sounds.json').read()\n\n\n"
        "class Cat:\n    def speak(self):\n        return 'meow'\n\n\n"
        "def hear(animal):\n    return animal.speak()\n"
    ),
    "tests/conftest.py": (
        "import pytest\nfrom zoo.animals import Dog\n\n\n"
        "@pytest.fixture\ndef dog():\n    return Dog()\n"
    ),
    "tests/test_zoo.py": (
        "from zoo.animals import Cat, hear\n\n\n"
        "def test_dog(dog):\n    assert hear(dog)\n\n\n"
        "def test_cat():\n    assert hear(Cat())\n"
    ),
}


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    clone = Clone(tmp_path / "repo")
    clone.git("init", "--quiet")
    clone.commit({**SHOP, **PATCH, **ZOO}, "The base")
    return clone


def chains(entries):
    return {
        entry["id"]: [(link["kind"], link["path"], link["line"]) for link in entry["chain"]]
        for entry in entries
    }


def test_the_tree_gives_both_cones_with_reasons(repo):
    before = repo.state()
    assert repo.gitgate("cone", "vat").stdout == (
        "vat  shop/tax.py:4\n\n"
        "depends on 1:\n"
        "└─ RATE  shop/tax.py:1  uses, at line 5\n\n"
        "depended on by 3:\n"
        "├─ total  shop/cart.py:5  uses\n"
        "│  └─ test_total  tests/test_cart.py:5  uses, test\n"
        "└─ test_vat  tests/test_tax.py:5  uses, test\n\n"
        "tests that observe it:\n"
        "  tests/test_cart.py\n"
        "  tests/test_tax.py\n"
    )
    assert repo.state() == before


def test_a_weak_link_holds_only_for_an_observer_of_both_ends(repo):
    answer = repo.json("cone", "Dog.speak")
    assert chains(answer["dependents"]) == {
        "tests/test_zoo.py::test_dog": [
            ("weak", "zoo/animals.py", 15),
            ("uses", "tests/test_zoo.py", 5),
        ]
    }
    reached = chains(repo.json("cone", "tests/test_zoo.py::test_dog")["dependencies"])
    assert reached["tests/conftest.py::dog"] == [("fixture", "tests/test_zoo.py", 4)]
    assert reached["zoo/sounds.json"][-1] == ("reads", "zoo/animals.py", 6)
    assert "zoo/animals.py::Cat.speak" not in reached
    assert not [name for name in reached if re.search("[<@]", name)]
    assert repo.json("cone", "hear")["dependencies"] == []
    repo.write({"zoo/animals.py": ZOO["zoo/animals.py"].replace("read()", "readline()")})
    assert answer["tests"] == repo.json("affected", "HEAD")["tests"] != []


def test_what_runs_on_import_reaches_importers(repo):
    repo.write(
        {
            "shop/fees.py": "from shop.tax import vat\n\nFEE = vat(5)\n\n\ndef free():\n    pass\n",
            "shop/gift.py": "from shop.fees import free\n\n\ndef gift():\n    free()\n",
        }
    )
    chain = chains(repo.json("cone", "vat")["dependents"])["shop/gift.py::gift"]
    assert [kind for kind, *_ in chain] == ["uses", "import", "import", "uses"]
    assert "shop/tax.py::vat" in chains(repo.json("cone", "gift")["dependencies"])
    assert "shop/gift.py::gift" not in chains(
        repo.json("cone", "vat", "--head", "HEAD")["dependents"]
    )


def test_a_data_file_is_found_from_the_current_folder(repo):
    answer = Clone(repo.path / "zoo").json("cone", "sounds.json")
    assert chains(answer["dependents"])["zoo/animals.py::Dog.speak"] == [
        ("reads", "zoo/animals.py", 6)
    ]
    assert answer["tests"] == ["tests/test_zoo.py::test_dog"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("speak", "zoo/animals.py::Cat.speak, zoo/animals.py::Dog.speak"),
        ("totl", "did you mean shop/cart.py::total"),
        ("shop/taxx.py::vat", "did you mean shop/tax.py"),
    ],
)
def test_a_name_that_fits_none_or_many_is_refused(repo, name, hint):
    answer = repo.json("cone", name)
    assert answer["exit"] == 2 and hint in answer["hint"]


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("shop/odd.py", "from shop.tax import vat\ndef odd(:\n", "cannot be seen into: "),
        ("shop/odd.rb", "def odd\nend\n", "is in a language that gitgate cannot see into"),
    ],
)
def test_an_opaque_subject_is_not_said_to_depend_on_nothing(repo, path, text, reason):
    assert repo.json("cone", "shop")["opaque"] == []
    repo.write({path: text})
    shown = repo.gitgate("cone", path).stdout
    assert f"opaque: {path} {reason}" in shown and "depends on nothing known\n" in shown
    assert "1 opaque)" in repo.gitgate("cone", path, "--format", "dot").stdout
    [entry] = repo.json("cone", "shop")["opaque"]
    assert entry["path"] == path and entry["reason"].startswith(reason)
    refused = repo.json("cone", f"{path}::odd")
    assert refused["exit"] == 2 and reason in refused["error"]


def test_a_symbol_beside_a_syntax_error_can_still_be_named(repo):
    repo.write({"half.ts": "export function good() { return 1 }\nfunction odd( {\n"})
    answer = repo.json("cone", "half.ts::good")
    assert answer["exit"] == 0 and answer["subject"]["id"] == "half.ts::good"
    assert [entry["path"] for entry in answer["opaque"]] == ["half.ts"]
    assert repo.json("note", "It returns one", "--on", "half.ts::good")["exit"] == 0


def test_a_big_cone_is_cut_in_text_and_whole_in_json(repo):
    users = "".join(f"def use{n}():\n    slug('')\n" for n in range(40))
    repo.write({"shop/many.py": f"from shop.text import slug\n{users}"})
    text = repo.gitgate("cone", "shop.text.slug").stdout
    assert "29 not shown" in text and text.count("uses") == 12
    assert len(repo.json("cone", "slug", "--depth", "1")["dependents"]) == 41


def test_paths_cannot_break_out_of_any_format(repo):
    repo.write({'a"]\x1b\n<b>\\.py': "from shop.text import slug\ndef odd():\n    slug('')\n"})
    tree, dot, mermaid = (
        repo.gitgate("cone", "slug", "--format", form).stdout for form in ("tree", "dot", "mermaid")
    )
    assert r'odd  a"]\x1b\n<b>\.py:3' in tree
    assert r'n0 [label="odd\na\"]\\x1b\\n<b>\\.py:2", shape=box];' in dot and "n0 -> n1" in dot
    assert 'n0["odd<br>a#34;#93;#92;x1b#92;n#60;b#62;#92;.py:2"]' in mermaid
