"""The errors that users see."""


class KillgateError(Exception):
    """An error whose message is for the user: it says what happened, where, and what to do."""


class TooLateError(KillgateError):
    """The request was sound, but something else settled the matter first."""
