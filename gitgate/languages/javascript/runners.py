"""Narrows vitest, jest and `node --test`, also behind a package manager."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gitgate.languages.interface import Invocation, SourceTree
from gitgate.languages.javascript.modules import join, read_json, table
from gitgate.languages.javascript.vocabulary import marked
from gitgate.languages.linking import symbols_of
from gitgate.trees import is_under

Words = tuple[str, ...]
_LAUNCHER = re.compile(
    r"((cross-env )?(\w+=\S* )*)"
    r"(npx (--no-install |--no |--yes |-y )*(-- )?|npm exec (--no )?-- |(pnpm|yarn)( exec)? "
    r"|(node (--\S+ )*)?\S*node_modules/(\.bin|jest/bin)/)?"
    r"(?P<runner>vitest|jest|tsc|node(?= ))(\.js)?(?= |$)"
)
_SCRIPT = re.compile(r"(npm|pnpm|yarn) (?:(?:-s|--silent) )?(?:run |run-script )?([\w:.-]+)")
_IS_ONE_COMMAND = re.compile(r"""(?:[^;&|<>()`$\\\n'"#]|'[^']*'|"[^"$`\\]*")+""").fullmatch
# Options that leave alone which tests there are. With any other, the command runs whole.
_PLAIN = re.compile(
    r"--(no-)?(run|ci|silent|verbose|colors?|globals|isolate|cache|watch(All)?=false|watchman"
    r"|passWithNoTests|runInBand|forceExit|detectOpenHandles|noStackTrace|allowOnly|warnings"
    r"|file-parallelism|logHeapUsage|test|test-force-exit|enable-source-maps|expose-gc"
    r"|experimental-(vm-modules|strip-types|transform-types|test-module-mocks)|bail)(=.*)?"
    r"|-i|--no-(watch|coverage)"
)
_VALUED = re.compile(
    r"-[ctr]|--(config|reporters?|outputFile|env|environment|pool|mode|project|retry|maxWorkers"
    r"|testTimeout|testNamePattern|import|require|loader|conditions|env-file"
    r"|test-(reporter|reporter-destination|concurrency|timeout|name-pattern))"
)
_NAME_OPTIONS = ("-t", "--testNamePattern", "--test-name-pattern")


class _Run(NamedTuple):
    runner: str
    words: Words  # less the filters
    filters: Words
    is_whole: bool = False


def narrow(invocation: Invocation, tests: Sequence[str], tree: SourceTree) -> list[Words] | None:
    words, folder = invocation
    run = _direct(words) or _scripted(invocation, tree)
    if run is None:
        return None
    if run.is_whole:
        return [words]
    titles: dict[str, list[str]] = defaultdict(list)
    for path, _, title in (test.partition("::") for test in tests):
        if is_under(path, folder):
            titles[path].append(title)
        elif tree.package_of(posixpath.join(folder, "*")) != folder or any(
            word.partition("=")[0] in ("-c", "--config") for word in run.words
        ):
            return [words]  # The runner's root may be above the folder.
    commands, whole, named = [], [], {}
    can_name = not any(word.partition("=")[0] in _NAME_OPTIONS for word in run.words)
    for path, own in titles.items():
        relative = posixpath.relpath(path, folder or ".")
        if (is_run := _is_run(run, relative)) is None:
            return [words]
        if is_run and can_name and all(own) and (run.runner != "node" or _alone(tree, path, own)):
            named[f"./{relative}"] = own
        elif is_run:
            whole.append(f"./{relative}")
    # An owed file may be one that the runner's configuration leaves out.
    options = {"vitest": ("--passWithNoTests",), "jest": ("--passWithNoTests", "--runTestsByPath")}
    start = (*run.words, *(o for o in options.get(run.runner, ()) if o not in run.words))
    if whole:
        commands.append((*start, *whole))
    if named:
        option = "--test-name-pattern" if run.runner == "node" else "--testNamePattern"
        choices = dict.fromkeys(_escaped(title) for own in named.values() for title in own)
        commands.append((*start, f"{option}=(?:^| )(?:{'|'.join(choices)})$", *named))
    return commands


def _direct(words: Words) -> _Run | None:
    launcher = _LAUNCHER.match(" ".join(word.replace(" ", "_") for word in words))
    if launcher is None:
        return None
    runner, length = launcher["runner"], launcher[0].count(" ") + 1
    if runner == "node" and "--test" not in words:
        return None
    length += runner == "vitest" and words[length : length + 1] == ("run",)
    kept, filters, is_whole = list(words[:length]), [], runner == "tsc"
    rest = iter(words[length:])
    for word in rest:
        if not word.startswith("-"):
            filters.append(word)
            continue
        kept.append(word)
        is_valued = _VALUED.fullmatch(word.partition("=")[0])
        # Jest's lists take every word that follows; Node takes no option after a file.
        is_whole |= not (is_valued or _PLAIN.fullmatch(word)) or word == "--reporters"
        is_whole |= runner == "node" and bool(filters)
        if is_valued and "=" not in word:
            kept.append(next(rest, ""))
    is_whole |= any(
        re.fullmatch(r"\d+%?|true|false|related|bench|watch|dev|list|run", f) for f in filters
    )
    return _Run(runner, tuple(kept), tuple(filters), is_whole)


def _scripted(invocation: Invocation, tree: SourceTree) -> _Run | None:
    """None for a script that does more than one thing, which may be any language's business."""
    words, folder = invocation
    called = next(filter(None, (_SCRIPT.fullmatch(" ".join(words[:n])) for n in (4, 3, 2))), None)
    scripts = table(read_json(tree, join(folder, "package.json")).get("scripts"))
    if called is None or not isinstance(script := scripts.get(called[2]), str):
        return None
    if {f"pre{called[2]}", f"post{called[2]}"} & scripts.keys() or not _IS_ONE_COMMAND(script):
        return None
    start, passed = words[: called[0].count(" ") + 1], words[called[0].count(" ") + 1 :]
    if called[1] == "npm":
        if passed[:1] not in ((), ("--",)):
            return None
        start, passed = (*start, "--"), passed[1:]
    own = tuple(shlex.split(script))
    alone, run = _direct(own), _direct((*own, *passed))
    if alone is None or run is None:
        return None
    if not alone.filters:
        return run._replace(words=(*start, *run.words[len(alone.words) :]))
    # The script's own filters cannot be taken away from outside, but Node needs no launcher.
    return run._replace(is_whole=run.is_whole or own[0] != "node")


def _is_run(run: _Run, path: str) -> bool | None:
    """Whether the command as it was given runs a file; None if that cannot be told."""
    filters = [posixpath.normpath(text) for text in run.filters]
    if any(re.search(r"^/|^\.\.|[^\w./@*-]", text) for text in filters):
        return None
    if run.runner != "node":
        if any("*" in text or text == "." for text in filters):
            return None
        return not filters or any(re.search(text, f"/{path}", re.IGNORECASE) for text in filters)
    if re.search(r"[*?\[\]{}()!]", path):  # Node may take a file's name for a glob.
        return None
    globs = (text.replace("**/", "(?:.+/)?").replace("**", ".+") for text in filters)
    if any(re.fullmatch(glob.replace("*", "[^/]*"), path) for glob in globs):
        return True
    if filters and not any(text == "." or is_under(path, text) for text in filters):
        return False
    is_found = re.search(r"(^|/)test/|(^|/)test-[^/]*$|(^|[/._-])test\.\w+$", path)
    # Whether Node looks for TypeScript depends on its version.
    return bool(is_found) if re.search(r"\.[cm]?js$", path) else None


def _alone(tree: SourceTree, path: str, titles: list[str]) -> bool:
    """Node's versions differ in how a pattern treats suites and subtests, so these have none."""
    symbols = symbols_of(tree, path).values()
    tests = [symbol for symbol in symbols if set(marked(symbol, "test")) & set(titles)]
    return bool(tests) and all(s.traits.count("alone") == s.definitions for s in tests)


def _escaped(title: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title)
