"""The policy, `.gitgate.toml`: what must pass, and what each pass rests on."""

import difflib
import hashlib
import re
import tomllib
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gitgate.errors import UsageError

Text = Annotated[str, Meta(pattern=r"^[^\0]*[^\s\0][^\0]*$")]


class Verifier(Struct, frozen=True, omit_defaults=True):
    command: Text
    scope: Literal["cone", "inputs", "tree"] | None = None
    inputs: tuple[Text, ...] = ()
    setup: Text | None = None
    junit: Text | None = None
    timeout: Annotated[float, Meta(gt=0, le=1e6)] = 3600

    @property
    def rests_on(self) -> str:
        return self.scope or ("inputs" if self.inputs else "tree")

    @property
    def version(self) -> str:
        """Changes with whatever changes the meaning of a pass; the time-out does not."""
        return _digest((self.command, self.rests_on, self.inputs, self.setup))


class Policy(Struct, frozen=True, omit_defaults=True):
    target: Text | None = None
    strict: bool = False
    base_trailer: bool = True
    verifiers: dict[str, Verifier] = {}
    exclusive: dict[str, tuple[Text, ...]] = {}

    @property
    def version(self) -> str:
        return _digest(self)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Tests a path against globs that read as in `.gitignore`."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def parse_policy(content: bytes, source: str) -> Policy:
    hint = "correct .gitgate.toml; a patch that changes only that file can repair the target's"
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
        _check_keys(table, Policy, "", source)
        verifiers = table.get("verifiers")
        for name, entry in verifiers.items() if isinstance(verifiers, dict) else ():
            _check_keys(entry, Verifier, f"verifiers.{name}.", source)
            _check_verifier(name, entry)
        policy = msgspec.convert(table, Policy)
        for patterns in (
            *policy.exclusive.values(),
            *(v.inputs for v in policy.verifiers.values()),
        ):
            if patterns:
                matcher(patterns)
    except UnicodeDecodeError:
        raise UsageError(f"{source} is not UTF-8", "save it as UTF-8, as TOML requires") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{source} is not valid: {str(error).replace('$.', '')}", hint) from None
    return policy


def _check_keys(table: Any, shape: type[Struct], prefix: str, source: str) -> None:
    known = shape.__struct_fields__
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]
            hint = f"did you mean {nearest!r}? The keys here are {', '.join(known)}"
            raise UsageError(f"{source} has an unknown key {prefix + key!r}", hint)


def _check_verifier(name: str, entry: Any) -> None:
    if not name.strip():
        raise ValueError("a verifier needs a name")
    if isinstance(entry, dict) and entry.get("scope") not in (None, "cone", "inputs", "tree"):
        raise ValueError(f"verifiers.{name}.scope must be cone, inputs or tree")
    try:
        verifier = msgspec.convert(entry, Verifier)
    except msgspec.ValidationError as error:
        reason = re.sub(r"Expected `str` matching regex \S+", "Expected some text", str(error))
        raise ValueError(f"verifiers.{name}: {reason}") from None
    if verifier.scope == "inputs" and not verifier.inputs:
        raise ValueError(f"verifiers.{name} has scope inputs but lists none")
