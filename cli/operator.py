"""The operator's service, for whoever started this process."""

from killgate.core.home import Home
from killgate.engine.service.operator import Caller, Operator


def operator_for(home: Home) -> Operator:
    """Open the service. Each change first checks that this process's user is the operator."""
    return Operator(home, Caller.of_process(home))
