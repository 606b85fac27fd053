"""Let a signal end a command cleanly, so that no seat or probe that it started is left running."""

import signal
import sys


def exit_on(*numbers: signal.Signals) -> None:
    """Turn these signals into SystemExit, unless they are ignored, as under nohup."""
    for number in numbers:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))


def stop_exiting_on(*numbers: signal.Signals) -> None:
    """Undo `exit_on`."""
    for number in numbers:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
