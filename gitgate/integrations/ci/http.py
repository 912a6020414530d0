"""Requests to the API of the service that runs the job."""

import io
import time
import zipfile
import zlib
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from gitgate.errors import UnknownStateError

BUNDLE = "gitgate-runs"  # the name of a bundle's file in an artifact
_LARGEST = 200 * 2**20  # bytes of an answer, and of a file in one
_TIMEOUT = 60
_TRIES = 6
_HINT = "check the job's permissions, and run it again"


class NotFoundError(UnknownStateError):
    """There is no such thing, or this token may not see it."""


def fetch(
    url: str, secrets: Mapping[str, str], body: bytes | None = None, *, waits: bool = False
) -> bytes:
    """`secrets` are headers. If it `waits`, it sits out a rate limit and tries again."""
    request = Request(url, body, {"Content-Type": "application/json"})
    for name, value in secrets.items():  # A download is redirected to another host.
        request.add_unredirected_header(name, value)
    tries = 0
    while True:
        try:
            with urlopen(request, timeout=_TIMEOUT) as answer:
                return bytes(answer.read(_LARGEST))
        except HTTPError as error:
            pause = _pause(error.code, error.headers, error.read(2000), tries)
            if not waits or pause is None or (tries := tries + 1) == _TRIES:
                kind = NotFoundError if error.code in (401, 403, 404) else UnknownStateError
                raise kind(f"{url} answered {error.code} {error.reason}", _HINT) from None
            time.sleep(pause)
        except (OSError, HTTPException) as error:
            raise UnknownStateError(f"cannot reach {url}: {error}", _HINT) from None


def _pause(status: int, headers: Message, text: bytes, tries: int) -> float | None:
    """The seconds that GitHub asks for after a refusal; None if waiting would not help."""
    if (seconds := headers.get("retry-after", "")).isdigit():
        return int(seconds)
    if headers.get("x-ratelimit-remaining") == "0":
        return max(int(headers.get("x-ratelimit-reset", 0)) - time.time(), 0) + 1
    if status == 429 or (status == 403 and b"rate limit" in text):
        return 60 * 2.0**tries
    return 2.0**tries if status >= 500 else None


def bundle_in(archive: bytes) -> bytes:
    """The bundle of runs in an artifact's zip file."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files, files.open(BUNDLE) as file:
            return file.read(_LARGEST)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError) as error:
        raise UnknownStateError(f"its artifact cannot be read: {error}", _HINT) from None
