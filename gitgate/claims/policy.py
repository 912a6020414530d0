"""The policy, `.gitgate.toml`: what must pass, and what each pass rests on."""

import difflib
import hashlib
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from gitgate.claims.durations import Action, Ages, Duration, age_limit, seconds
from gitgate.claims.statements import Freshness, OnChange
from gitgate.errors import UsageError

Text = Annotated[str, Meta(pattern=r"^[^\0]*[^\s\0][^\0]*$")]
Timeout = Annotated[float, Meta(gt=0, le=1e6)]
Scope = Literal["cone", "inputs", "tree"]
_CHOICES = {
    "scope": get_args(Scope),
    "freshness": get_args(Freshness),
    "on_change": get_args(OnChange),
}


class Verifier(Struct, frozen=True, omit_defaults=True):
    command: Text
    scope: Scope | None = None
    inputs: tuple[Text, ...] = ()
    setup: Text | None = None
    junit: Text | None = None
    timeout: Timeout = 3600
    tool_version: Text | None = None
    max_age: Ages = None
    withdrawn: tuple[Text, ...] = ()
    build: Text | None = None
    copy: tuple[Text, ...] = ()
    always: tuple[Text, ...] = ()

    def __post_init__(self) -> None:
        if self.scope == "inputs" and not self.inputs:
            raise ValueError("it has scope inputs but lists none")
        age_limit(self.max_age, "merge")
        _check_globs(self.inputs)
        _check_globs(self.copy)
        _check_globs(self.always)

    @property
    def rests_on(self) -> str:
        return self.scope or ("inputs" if self.inputs else "tree")

    @property
    def files(self) -> set[str]:
        lines = " ".join(filter(None, (self.command, self.setup, self.build)))
        return {path for path in files_named(lines) if "test_" not in path}

    @property
    def version(self) -> str:
        """Changes with whatever changes the meaning of a pass; the time-out does not."""
        more = (self.build, self.copy) if self.build or self.copy else ()  # Stored runs lack them.
        return _digest((self.command, self.rests_on, self.inputs, self.setup, *more))


class Probe(Struct, frozen=True, omit_defaults=True):
    command: Text
    freshness: Freshness | None = None
    max_age: Duration | None = None
    refresh_for: tuple[Action, ...] | None = None
    on_change: OnChange = "replan"
    critical: bool = True
    timeout: Timeout = 10

    def __post_init__(self) -> None:
        if age_limit(self.max_age, "merge") is None and self.freshness == "bounded":
            raise ValueError("it is bounded, and so needs a max_age")
        if self.max_age is not None and self.freshness not in (None, "bounded"):
            raise ValueError(f"it is {self.freshness}, to which max_age means nothing")


class ApprovalRule(Struct, frozen=True, omit_defaults=True):
    paths: Annotated[tuple[Text, ...], Meta(min_length=1)]
    signers: tuple[Text, ...] = ()
    count: Annotated[int, Meta(ge=1)] = 1
    max_age: Duration | None = None

    def __post_init__(self) -> None:
        if self.signers and self.count > len(set(self.signers)):
            raise ValueError(f"it asks for {self.count} approvals from fewer signers")
        age_limit(self.max_age, "merge")
        _check_globs(self.paths)


class Trusted(Struct, frozen=True, omit_defaults=True):
    allowed_signers: Text | None = None  # a file on the target
    runners: tuple[Text, ...] | None = None  # None for all who are in that file
    acknowledgers: tuple[Text, ...] | None = None  # None where an acknowledgement counts unsigned
    revoked: tuple[Annotated[str, Meta(pattern=r"^[0-9a-f]{8,32}\Z")], ...] = ()


class Policy(Struct, frozen=True, omit_defaults=True):
    target: Text | None = None
    strict: bool = False
    base_trailer: bool = True
    max_stale: Annotated[int, Meta(ge=0)] | None = None
    retention: Text | None = None
    verifiers: dict[str, Verifier] = {}
    exclusive: dict[str, tuple[Text, ...]] = {}
    probes: dict[str, Probe] = {}
    approvals: dict[str, ApprovalRule] = {}
    trust: Trusted = Trusted()
    pull_requests: bool = False

    def __post_init__(self) -> None:
        if self.retention and (not self.retention[-1].isalpha() or seconds(self.retention) <= 0):
            raise ValueError('retention needs a length and its unit, as in "90d"')
        for patterns in self.exclusive.values():
            _check_globs(patterns)
        named = (self.trust.runners, self.trust.acknowledgers)
        if not self.trust.allowed_signers and any(
            (*(names is not None for names in named), *(r.signers for r in self.approvals.values()))
        ):
            raise ValueError("it names signers, so trust.allowed_signers must give their keys")

    @property
    def version(self) -> str:
        return _digest(self)

    def under(self, target: "Policy") -> "Policy":
        """This policy, a patch's, with all that a patch may not decide taken from the target's."""
        tools = {name: verifier.tool_version for name, verifier in target.verifiers.items()}
        verifiers = {n: replace(v, tool_version=tools.get(n)) for n, v in self.verifiers.items()}
        kept = ("probes", "approvals", "trust", "retention")
        return replace(self, verifiers=verifiers, **{key: getattr(target, key) for key in kept})


_TABLES: dict[str, type[Struct]] = {
    "verifiers": Verifier,
    "probes": Probe,
    "approvals": ApprovalRule,
}


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def files_named(command: str) -> set[str]:
    """What a command may name as files, such as the script that it runs."""
    return {posixpath.normpath(word) for word in re.split(r"""[\s'"=;&|()]+""", command) if word}


def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Tests a path against globs that read as in `.gitignore`."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def _check_globs(patterns: tuple[str, ...]) -> None:
    if patterns:
        matcher(patterns)


def parse_policy(content: bytes, source: str) -> Policy:
    hint = "correct .gitgate.toml; a patch that changes only that file can repair the target's"
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
        _check_keys(table, Policy, "", source)
        _check_keys(table.get("trust"), Trusted, "trust.", source)
        for title, shape in _TABLES.items():
            entries = table.get(title)
            for name, entry in entries.items() if isinstance(entries, dict) else ():
                _check_keys(entry, shape, f"{title}.{name}.", source)
                _check_entry(title, name, entry)
        return msgspec.convert(table, Policy)
    except UnicodeDecodeError:
        raise UsageError(f"{source} is not UTF-8", "save it as UTF-8, as TOML requires") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{source} is not valid: {str(error).replace('$.', '')}", hint) from None


def _check_keys(table: Any, shape: type[Struct], prefix: str, source: str) -> None:
    known = shape.__struct_fields__
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]
            hint = f"did you mean {nearest!r}? The keys here are {', '.join(known)}"
            raise UsageError(f"{source} has an unknown key {prefix + key!r}", hint)


def _check_entry(title: str, name: str, entry: Any) -> None:
    """msgspec's own message would name neither the entry nor the choices."""
    if not name.strip():
        raise ValueError(f"a {title.removesuffix('s')} needs a name")
    for key, choices in _CHOICES.items() if isinstance(entry, dict) else ():
        if entry.get(key, choices[0]) not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            raise ValueError(f"{title}.{name}.{key} must be {listed}")
    try:
        msgspec.convert(entry, _TABLES[title])
    except msgspec.ValidationError as error:
        reason = re.sub(r"Expected `str` matching regex \S+", "Expected some text", str(error))
        raise ValueError(f"{title}.{name}: {reason}") from None
