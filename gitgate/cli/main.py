"""The `gitgate` command."""

import atexit
import gc
import os
import signal
import sys
from itertools import takewhile
from types import FrameType
from typing import NoReturn

import click

from gitgate import progress
from gitgate.cli.output import echo, print_json, say
from gitgate.cli.verbs import Verbs
from gitgate.errors import GateError, UnknownStateError, UsageError, disk_error
from gitgate.views.documents import failure
from gitgate.views.lines import error_lines

_INTERRUPTED = 130


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gitgate")
def gitgate() -> None:
    """Does what happened on the target matter to this patch?

    Exit codes: 0 allowed, 1 a verifier failed, 2 usage or configuration, 3 unknown,
    10 a run or an approval owed, 11 replan.
    """


def _leave(number: int, _: FrameType | None) -> NoReturn:
    """Unwinds, so that child processes end and the checkout is left tidy."""
    sys.exit(128 + number)


def main() -> NoReturn:
    atexit.register(gc.freeze)  # What is left is not worth taking apart on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _leave)
    if "GITHUB_ACTIONS" in os.environ:
        from gitgate.integrations.ci.log import guard_log

        guard_log()
    progress.is_wanted.set(True)
    state: dict[str, bool] = {}
    try:
        sys.exit(gitgate.main(prog_name="gitgate", standalone_mode=False, obj=state))
    except click.ClickException as error:
        # The parser may have stopped before it came to the flag.
        if "--json" in takewhile("--".__ne__, sys.argv):
            print_json(failure(UsageError(error.format_message(), "see gitgate --help")))
        error.show()
        sys.exit(2)
    except click.Abort:
        say("interrupted")
        sys.exit(_INTERRUPTED)
    except GateError as error:
        _fail(error, state)
    except OSError as error:
        _fail(disk_error(error), state)
    except Exception as error:
        # A hook's script tells an installation that cannot start by Python's own exit code.
        is_broken = isinstance(error, ImportError | SyntaxError) and sys.argv[1:2] == ["hook"]
        if sys.flags.dev_mode or is_broken:
            raise
        hint = "this is a fault in gitgate; PYTHONDEVMODE=1 shows where"
        _fail(UnknownStateError(f"unexpected {error!r}", hint), state)


def _fail(error: GateError, state: dict[str, bool]) -> NoReturn:
    if state.get("json"):
        print_json(failure(error))
    echo(error_lines(error), err=True)
    sys.exit(error.exit_code)
