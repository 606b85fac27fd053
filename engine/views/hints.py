"""The commands that messages tell the operator to run."""

from killgate.core.home import GLOBAL


def resumption(scope: str) -> str:
    return "killgate resume" + ("" if scope == GLOBAL else f" --scope {scope}")


def revival(scope: str) -> str:
    return f'{resumption(scope)} --revive "REASON"'
