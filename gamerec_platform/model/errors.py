"""The errors that reach a user as one sentence, never as a traceback."""


class GamerecError(Exception):
    """The base of every error that gamerec raises on purpose."""


class UsageError(GamerecError):
    """A wrong call or a wrong setting."""


class ContentError(GamerecError):
    """A source file is at fault. Reading it again gives the same answer, so this may become a verdict."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f', line {self.line}'}: {self.cause}"


class StepError(GamerecError):
    """A step could not finish, for a reason that may pass. It is never stored as a verdict."""


class FormatVersionError(GamerecError):
    """The home was written by a newer gamerec."""


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, GamerecError) else f"{type(error).__name__}: {error}"
