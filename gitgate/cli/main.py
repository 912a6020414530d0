"""The `gitgate` command."""

import sys
from itertools import takewhile
from typing import NoReturn

import click

from gitgate.cli.exits import exit_after
from gitgate.cli.output import print_json
from gitgate.cli.verbs import Verbs
from gitgate.errors import UsageError
from gitgate.views.documents import failure


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gitgate")
def gitgate() -> None:
    """Does what happened on the target matter to this patch?

    Exit codes: 0 allowed, 1 a verifier failed, 2 usage or configuration, 3 unknown,
    10 a run or an approval owed, 11 replan.
    """


def main() -> NoReturn:
    state: dict[str, bool] = {}
    exit_after(lambda: _run(state), state)


def _run(state: dict[str, bool]) -> int:
    try:
        return gitgate.main(prog_name="gitgate", standalone_mode=False, obj=state) or 0
    except click.ClickException as error:
        # The parser may have stopped before it came to the flag.
        if "--json" in takewhile("--".__ne__, sys.argv):
            print_json(failure(UsageError(error.format_message(), "see gitgate --help")))
        error.show()
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
