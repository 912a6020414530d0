"""The commands that a shell line would run, each with its folder and variables. Nothing is run."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from gitgate.languages.core.syntax import parser, text

UNKNOWN = "\0"  # stands for the part of a word that only running the line would tell
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
# Programs that run their arguments, each with its options that take a value.
_WRAPPERS = {
    "env": "-u --unset -C --chdir",
    "sudo": "-u -g -h -p -D --user --group --chdir",
    "doas": "-u",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "xargs": "-I -n -P -L -d -E -a -s",
    "exec": "-a",
    "flock": "-w -E",
    "watch": "-n",
    "uv run": "--with --python -p --project --directory --extra --group",
    "uvx": "--from --with --python",
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "chronic", "coproc", "npx"), ""),
    **dict.fromkeys(("gitgate run", "poetry run", "pipx run", "pnpm exec"), ""),
    **dict.fromkeys(("direnv exec", "mise exec", "bundle exec", "pipenv run", "ssh-agent"), ""),
}
_TAKE_AN_OPERAND = ("timeout", "flock", "direnv exec")
_NAMES_THE_BRANCH = re.compile(
    r"git (branch --show-current|rev-parse (--abbrev-ref )?HEAD|symbolic-ref (-q )?--short HEAD)"
)
# One that is only written to a file. The grammar cannot read it with a `;` after the marker.
_HERE_DOCUMENT = re.compile(
    r"""(\bcat\b[^|\n<]*)<<-?\s*(['"]?)(\w+)\2([^|\n]*)\n(?s:.*?)\n\s*\3\b"""
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class Command:
    words: list[str]  # the first is the program's bare name
    folder: str
    env: dict[str, str]  # only what the line itself sets


@dataclass
class _Shell:
    folder: str
    env: dict[str, str]
    previous: str = UNKNOWN
    stack: list[str] = field(default_factory=list)

    def child(self) -> "_Shell":
        return replace(self, env=dict(self.env), stack=list(self.stack))


def commands(line: str, folder: str, env: dict[str, str] | None = None) -> Iterator[Command]:
    """In the order in which they would run. A redirection to a file is the command `>`."""
    return _script(line, _Shell(folder, dict(env or {})))


def _script(line: str, shell: _Shell) -> Iterator[Command]:
    source = line.replace("\\\n", "").replace(UNKNOWN, "${0}").encode(errors="replace")
    root, start = parser("bash").parse(source).root_node, shell.child()
    if root.has_error and (shorter := _HERE_DOCUMENT.sub(r"\1\4", line)) != line:
        yield from _script(shorter, shell)
        return
    found = list(_walk(root, shell))
    yield from found
    if root.has_error:  # The grammar has gaps, and what it loses may still run.
        known = [command.words[:2] for command in found]
        for piece in re.findall(r"(?:^|[;&|(\n])\s*((?:git|gh) [^;&|()<>\n]*)", line):
            words = [word.strip("'\"") for word in piece.split()]
            if words[:2] not in known:
                yield Command(words, start.folder, shell.env)


def _walk(node: Node, shell: _Shell) -> Iterator[Command]:
    if node.type == "command":
        yield from _command(node, shell)
        return
    if node.type in ("subshell", "command_substitution", "process_substitution"):
        shell = shell.child()
    if node.type == "for_statement":
        values = [_word(value, shell) for value in node.children_by_field_name("value")]
        for value in values if 0 < len(values) <= 20 else [UNKNOWN]:
            shell.env[text(node.child_by_field_name("variable"))] = value
            for child in node.named_children:
                yield from _walk(child, shell)
        return
    for child in node.named_children:
        # The grammar makes `a && b > f | c` a pipeline whose first part is all of `a && b`.
        is_piped = node.type == "pipeline" and child.type == "command"
        yield from _walk(child, shell.child() if is_piped else shell)
    if node.type == "variable_assignment":
        shell.env.update([_assigned(node, shell)])
    elif node.type == "declaration_command":
        yield Command(["export"], shell.folder, dict(shell.env))
    elif node.type == "unset_command":
        shell.env.update((text(name), "") for name in node.named_children)
    elif node.type == "file_redirect" and ">" in text(node):
        files = node.children_by_field_name("destination")[:1]
        yield Command([">", *(_word(file, shell) for file in files)], shell.folder, {})


def _assigned(node: Node, shell: _Shell) -> tuple[str, str]:
    value = node.child_by_field_name("value")
    return text(node.child_by_field_name("name")), _word(value, shell) if value else ""


def _command(node: Node, shell: _Shell) -> Iterator[Command]:
    for child in node.named_children:
        yield from _walk(child, shell.child())
    assignments = (c for c in node.named_children if c.type == "variable_assignment")
    env = shell.env | dict(_assigned(child, shell) for child in assignments)
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    for redirect in _redirects(node):  # The grammar gives it the arguments that follow it.
        parts += redirect.children_by_field_name("destination")[1:]
        parts += redirect.children_by_field_name("argument")
    words = [word for part in parts for word in _fields(part, shell)]
    yield from _run(words, env, shell, node)


def _redirects(node: Node) -> list[Node]:
    own = node.children_by_field_name("redirect")
    while (parent := node.parent) and parent.type in ("list", "pipeline", "negated_command"):
        if parent.end_byte != node.end_byte:
            return own
        node = parent
    is_redirected = parent is not None and parent.type == "redirected_statement"
    return own + (parent.named_children[1:] if parent and is_redirected else [])


def _run(words: list[str], env: dict[str, str], shell: _Shell, node: Node) -> Iterator[Command]:
    folder = shell.folder
    while words:
        words = [os.path.basename(words[0]).removesuffix(".exe"), *words[1:]]
        if UNKNOWN in words[0] and words[1:2] in (["push"], ["commit"]):  # as in `"$GIT" push`
            words[0] = "git"
        if words[0].startswith("python") and "-m" in words[:4]:
            words = words[words.index("-m") + 1 :]
            continue
        name = next((n for n in (" ".join(words[:2]), words[0]) if n in _WRAPPERS), None)
        if name is None or (name == "command" and words[1:2] in (["-v"], ["-V"])):
            break
        words, env, folder = _unwrapped(name, words[len(name.split()) :], env, folder)
    if not words:
        return
    if words[0] in ("cd", "pushd", "popd"):
        _move(words, shell)
    elif words[0] == "eval":
        shell.env.update(env)
        yield from _script(" ".join(words[1:]), shell)
    elif words[0] == "trap":
        yield from _script("".join(words[1:2]), shell.child())
    elif words[0] in _SHELLS:
        flag = next((i for i, w in enumerate(words) if re.fullmatch(r"-[a-z]*c[a-z]*", w)), 0)
        inner = _Shell(folder, dict(env))
        script, *given = [word for word in words[flag + 1 :] if word[:1] != "-"] or [""]
        inner.env.update((str(index), word) for index, word in enumerate(given) if index)
        yield from _script(script if flag else _input(node, shell), inner)
    elif words[0] == "find" and (flags := {"-exec", "-execdir"} & set(words)):
        rest = words[words.index(min(flags)) + 1 :]
        rest = [word.replace("{}", UNKNOWN) for word in rest if word not in (";", "+")]
        yield from _run(rest, env, _Shell(UNKNOWN if "-execdir" in flags else folder, env), node)
    else:
        yield Command(words, folder, env)


def _unwrapped(
    name: str, words: list[str], env: dict[str, str], folder: str
) -> tuple[list[str], dict[str, str], str]:
    env, placeholder = dict(env), ""
    while words and (words[0].startswith("-") or _ASSIGNMENT.match(words[0])):
        word, *words = words
        key, _, value = word.partition("=")
        if word in _WRAPPERS[name].split() and words:
            value, *words = words
        if not key.startswith("-"):
            env[key] = value
        elif key in ("--chdir", "--directory", "-C", "-D"):
            folder = os.path.join(folder, value)
        elif name == "env" and key in ("-S", "--split-string"):
            words = ["sh", "-c", " ".join([value, *words])]
        elif name == "xargs" and key.startswith("-I"):
            placeholder = key[2:] or value
    if name == "xargs":
        words = [w.replace(placeholder, UNKNOWN) for w in words] if placeholder else words
        words += [] if placeholder else [UNKNOWN]
    return words[name in _TAKE_AN_OPERAND :], env, folder


def _move(words: list[str], shell: _Shell) -> None:
    place = next((w for w in words[1:] if w == "-" or w[:1] != "-"), os.path.expanduser("~"))
    if words[0] == "pushd":
        shell.stack.append(shell.folder)
    elif words[0] == "popd":
        place = shell.stack.pop() if shell.stack else UNKNOWN
    place = shell.previous if place == "-" else place
    place = UNKNOWN if UNKNOWN in place else os.path.join(shell.folder, place)
    shell.previous, shell.folder = shell.folder, os.path.normpath(place)


def _input(node: Node, shell: _Shell) -> str:
    """What a shell is fed: a here-document, a here-string, or what is echoed into it."""
    sources = _redirects(node)
    if node.parent and node.parent.type == "pipeline":
        sources += filter(None, [node.prev_named_sibling or node.parent.parent])
    lines = []
    for source in sources:
        if source.type == "herestring_redirect":
            lines.append(_word(source.named_children[-1], shell))
        elif text(source.child_by_field_name("name")) in ("echo", "printf"):
            words = (_word(word, shell) for word in source.children_by_field_name("argument"))
            lines.append(" ".join(words).removeprefix("-e ").replace("\\n", "\n"))
        lines += [text(body) for body in source.named_children if body.type == "heredoc_body"]
    return "\n".join(lines)


def _fields(node: Node, shell: _Shell) -> list[str]:
    """An unquoted variable may hold several words, or none."""
    node = node.named_children[0] if node.type == "command_name" else node
    word = _word(node, shell)
    return word.split() if node.type in ("simple_expansion", "expansion") else [word]


def _word(node: Node, shell: _Shell) -> str:
    source = text(node)
    if node.type == "raw_string":
        return source[1:-1]
    if node.type == "ansi_c_string":
        return codecs.decode(source[2:-1].encode(), "unicode_escape", "replace")
    if node.type in ("simple_expansion", "expansion"):
        name = source.strip().strip("${}")
        known = {**os.environ, "PWD": shell.folder, "OLDPWD": shell.previous, **shell.env}
        return source[: source.index("$")] + known.get(name, UNKNOWN)
    if node.type == "command_substitution":
        return _printed(" ".join(map(text, node.named_children)), shell)
    if node.type == "concatenation":
        return "".join(_word(child, shell) for child in node.children)
    if node.type == "string":
        return _quoted(node, shell)
    return re.sub(r"\\(.)", r"\1", os.path.expanduser(source) if source[:1] == "~" else source)


def _quoted(node: Node, shell: _Shell) -> str:
    def literal(start: int, end: int) -> str:
        piece = (node.text or b"")[start - node.start_byte : end - node.start_byte]
        return re.sub(r'\\([$`"\\])', r"\1", piece.decode(errors="replace"))

    word, position = "", node.start_byte + 1
    for child in (c for c in node.named_children if c.type != "string_content"):
        blanks = len(text(child)) - len(text(child).lstrip())
        word += literal(position, child.start_byte + blanks) + _word(child, shell).lstrip()
        position = child.end_byte
    return word + literal(position, node.end_byte - 1)


def _printed(line: str, shell: _Shell) -> str:
    """The output of the few commands that are commonly substituted into a push."""
    if _NAMES_THE_BRANCH.fullmatch(line):
        return "HEAD"
    if line in ("pwd", "git rev-parse --show-toplevel"):
        folders = [shell.folder]
        while line != "pwd" and folders[-1] != os.path.dirname(folders[-1]):
            folders.append(os.path.dirname(folders[-1]))
        return next((f for f in folders if os.path.exists(f"{f}/.git")), shell.folder)
    program = re.fullmatch(r"(?:which|command -v) (\w+)", line)
    return program[1] if program else UNKNOWN
