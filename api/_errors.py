"""What programs catch."""

from killgate.core.errors import KillgateError
from killgate.engine.gate.request import Decision
from killgate.engine.views import refusals
from killgate.store.errors import LedgerError


class Refused(Exception):
    """The action was not authorised, and did not run."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision
        self.status = decision.status
        self.reasons = list(decision.reasons)
        self.cycle = decision.cycle
        self.escalation = decision.escalation

    def __str__(self) -> str:
        return refusals.reason(self.decision)


class _OneErrorType:
    """Programs catch KillgateError, whichever layer failed."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, LedgerError | OSError):
            raise KillgateError(str(error)) from error


plain_errors = _OneErrorType()
