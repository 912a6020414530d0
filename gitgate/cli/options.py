"""The flags that several verbs have."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from gitgate.claims.durations import seconds
from gitgate.cli.output import here
from gitgate.errors import GateError


def _note_json(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    context.ensure_object(dict)["json"] = (
        wanted  # for `wants_json`, and so that an error is JSON too
    )


json_option = click.option(
    "--json",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_note_json,
    help="Print JSON.",
)


def _revisions(_: click.Context, __: click.Parameter, begun: str) -> list[str]:
    try:
        names = here().git(
            "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"
        )
    except GateError:
        return []
    # A shell puts a completion on the command line unquoted.
    return [n for n in names.split() if n.startswith(begun) and re.fullmatch(r"\w[\w./+@-]*", n)]


_revision_option = partial(click.option, metavar="REV", shell_complete=_revisions)
_base_option = _revision_option("--base", help="The commit that the work was planned against.")
_head_option = _revision_option("--head", help="The patch. [default: the workspace]")
target_option = _revision_option(
    "--target", help="Where it lands. [default: the remote's default branch]"
)


def candidate_options(verb: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags that make a `Request`."""
    return _base_option(_head_option(target_option(verb)))


def workspace_options(verb: Callable[..., Any]) -> Callable[..., Any]:
    """The same, for a verb that is always about the checked-out branch."""
    return _base_option(target_option(verb))


def _lifetime(text: str) -> float:
    if not (length := seconds(text)):
        raise ValueError(f"after {text!r} it would expire at once; give a longer time, such as 7d")
    return length


expires_option = click.option(
    "--expires", "lifetime", type=_lifetime, metavar="TIME", help="After how long, as in 7d."
)
