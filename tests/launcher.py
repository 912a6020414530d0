"""Runs the command in a new process that has its modules loaded already, to keep the suite short.

Hooks, and any test that needs a terminal or standard input, start a whole interpreter instead.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_LOADED = ["api", "cli.main", "cli.gate", "languages.python", "workflows.verify"]
_LOADED += ["integrations.ci.job", "workflows.acknowledge", "workflows.judge"]
_LOADED += ["workflows.carrying", "workflows.land", "evidence.commands", "evidence.python"]
_forks.set_forkserver_preload(
    ["__main__", "pathspec", "tree_sitter_language_pack", *(f"gitgate.{m}" for m in _LOADED)]
)


def _main(args, folder, env, streams):
    from gitgate.__main__ import main

    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_APPEND), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["gitgate", *args]
    main()


def launch(args, folder, env, timeout):
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        streams = (os.devnull, out.name, err.name)
        process = _forks.Process(target=_main, args=(args, folder, env, streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(args, timeout)
        printed = (Path(file.name).read_text(errors="replace") for file in (out, err))
        return subprocess.CompletedProcess(args, process.exitcode, *printed)
