"""The error that users see."""


class KillgateError(Exception):
    """Says what happened, where, and what to do."""


class TooLateError(KillgateError):
    """The request was sound, but something else settled the matter first."""
