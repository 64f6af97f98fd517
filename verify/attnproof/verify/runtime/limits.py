"""How a piece of work can be cut short."""


class LimitError(Exception):
    """The work was stopped. The text is the reason to give with an unknown verdict."""


class OutOfTimeError(LimitError):
    def __str__(self) -> str:
        return "timed out; try a larger --timeout or a smaller --size"


class OutOfMemoryError(LimitError):
    def __str__(self) -> str:
        return "ran out of memory; try a larger --memory or a smaller --size"


class ChildDiedError(LimitError):
    """A child process ended without an answer, as some libraries do when memory runs out."""


class WouldSplitError(LimitError):
    """A size that runs as one part of a sweep is long enough to be split up itself."""


class InternalError(RuntimeError):
    """A fault in attnproof, such as two methods that disagree. It is never a verdict."""


class CannotSendError(Exception):
    """The work holds something that lives in this process only, such as a lock."""


class NotApplicableError(Exception):
    """A method's conditions fail for this problem. The text says which."""
