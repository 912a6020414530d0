"""Runs the command in a new process that has its modules loaded already, to keep the suite short.

A test that needs a terminal, or is about how gitgate starts, starts a whole interpreter instead.
"""

import marshal
import multiprocessing
import os
import socketserver
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent / "gitgate"
_NOT_LOADED = {"recorders", "describe", "supervisor", "mcp", "__init__"}
_LIBRARIES = [
    "networkx",
    "numpy",
    "pathspec",
    "psutil",
    "pygit2",
    "tree_sitter_language_pack",
    "yaml",
]
_STAND_IN = """#!{python} -IS
import _socket, marshal, posix, sys
line = _socket.socket(_socket.AF_UNIX)
line.connect(sys.argv[0] + ".socket")
line.sendall(marshal.dumps((sys.argv[4:], posix.getcwd(), posix.environ, sys.stdin.read())))
code, out, err = marshal.load(open(line.fileno(), "rb", closefd=False))
sys.stdout.write(out)
sys.stderr.write(err)
sys.exit(code)
"""


@cache
def _forks():
    files = (file.relative_to(_PACKAGE.parent).with_suffix("") for file in _PACKAGE.rglob("*.py"))
    modules = sorted(".".join(file.parts) for file in files if _NOT_LOADED.isdisjoint(file.parts))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "socketserver", *_LIBRARIES, *modules])
    return context


def _main(args, folder, env, streams):
    from gitgate.__main__ import main

    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_APPEND), number)
    sys.stdin = os.fdopen(0, closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["gitgate", *args]
    main()


def launch(args, folder, env, timeout, input=""):
    with tempfile.TemporaryDirectory() as own:
        streams = [Path(own, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (input, "", ""), strict=True):
            stream.write_text(text)
        process = _forks().Process(target=_main, args=(args, folder, env, streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(args, timeout)
        printed = (stream.read_text(errors="replace") for stream in streams[1:])
        return subprocess.CompletedProcess(args, process.exitcode, *printed)


class _Hook(socketserver.StreamRequestHandler):
    def handle(self):
        args, folder, env, input = marshal.load(self.rfile)
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
        done = launch(args, folder, env, 120, input)
        self.wfile.write(marshal.dumps((done.returncode, done.stdout, done.stderr)))


@cache
def _folder():
    return tempfile.TemporaryDirectory()


@cache
def python_for_hooks():
    """A program that answers `-P -m gitgate ARGS` by `launch`."""
    program = Path(_folder().name, "python")
    program.write_text(_STAND_IN.format(python=sys.executable))
    program.chmod(0o755)
    server = socketserver.ThreadingUnixStreamServer(f"{program}.socket", _Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return program
