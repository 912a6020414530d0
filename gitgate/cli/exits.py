"""How a command ends: its exit code, and what is said of a failure or an interruption."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import NoReturn

from gitgate import progress
from gitgate.errors import GateError, UnknownStateError, disk_error

_INTERRUPTED = 130


def exit_after(command: Callable[[], int], state: Mapping[str, bool]) -> NoReturn:
    """Runs a command. By the time that it fails, `state` says whether JSON was asked for."""
    atexit.register(gc.freeze)  # What is left is not worth taking apart on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _leave)
    if "GITHUB_ACTIONS" in os.environ:
        from gitgate.integrations.ci.log import guard_log

        guard_log()
    progress.is_wanted.set(True)
    try:
        sys.exit(command())
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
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


def _fail(error: GateError, state: Mapping[str, bool]) -> NoReturn:
    from gitgate.cli.output import echo, print_json
    from gitgate.views.documents import failure
    from gitgate.views.lines import error_lines

    if state.get("json"):
        print_json(failure(error))
    echo(error_lines(error), err=True)
    sys.exit(error.exit_code)


def _leave(number: int, _: FrameType | None) -> NoReturn:
    """Unwinds, so that child processes end and the checkout is left tidy."""
    sys.exit(128 + number)
