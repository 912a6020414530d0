"""Expected failures: one sentence, a hint and an exit code."""


class GateError(Exception):
    exit_code: int
    word = "error"  # that its message opens with

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(GateError):
    """The command line, the policy or the repository's state needs correcting."""

    exit_code = 2


class UnknownStateError(GateError):
    """The state could not be established, so there is no verdict."""

    exit_code = 3
    word = "unknown"


class UnreachableError(UnknownStateError):
    """A remote did not answer."""


def disk_error(error: OSError) -> UnknownStateError:
    return UnknownStateError(str(error), "check the disk and the file's permissions")
