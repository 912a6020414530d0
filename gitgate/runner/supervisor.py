"""The parent of a user's command, which ends all of its processes when it or gitgate ends.

It is run as a script, and reads its orders from a pipe. That pipe closes when gitgate gives up on
the command, and also when gitgate is killed.
"""

import ctypes
import marshal
import os
import select
import signal
import sys
import time
from contextlib import suppress

_GRACE = 3.0  # seconds between asking the processes to end and making them
_PR_SET_CHILD_SUBREAPER = 36


def _reap(codes: dict[int, int]) -> bool:
    """Notes the exit codes of the children that have ended. Returns whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _signal_all(group: int, number: int) -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(number)
    with suppress(OSError):
        os.killpg(group, number)


def _end_all(group: int, codes: dict[int, int]) -> None:
    _signal_all(group, signal.SIGTERM)
    asked = time.monotonic()
    # A process of another user's, as under sudo, cannot be ended at all.
    while _reap(codes) and (waited := time.monotonic() - asked) < 3 * _GRACE:
        if waited > _GRACE:
            _signal_all(group, signal.SIGKILL)
        time.sleep(0.01)


def main(lifeline: int, held: list[int]) -> int:
    for descriptor in (lifeline, *held):
        os.set_inheritable(descriptor, False)
    with open(lifeline, "rb", closefd=False) as orders:
        command, env, sys.path = marshal.load(orders)
    if sys.platform == "linux":  # A server that detaches itself then still is a descendant.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    defaults = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these, and children would too.
    child = os.posix_spawn(command[0], command, env, setsid=True, setsigdef=defaults)
    codes: dict[int, int] = {}
    while _reap(codes) and child not in codes:
        ready = select.select([lifeline, woken], [], [])[0]
        if lifeline in ready or signal.SIGTERM in os.read(woken, 512):
            break
    code = codes.get(
        child, -signal.SIGTERM
    )  # One that exits with 0 when told to end has not passed.
    if _reap(codes) or sys.platform != "linux":
        _end_all(child, codes)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), list(map(int, sys.argv[2:]))))
