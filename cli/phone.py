"""`phone`."""

import sys
from argparse import ArgumentParser, Namespace

import segno

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import durations
from killgate.core.home import Home
from killgate.engine.service import watch_process
from killgate.engine.service.phone_setup import SetupStep


def phone_arguments(parser: ArgumentParser) -> None:
    """Add the options of `phone`."""
    parser.add_argument("service", choices=("ntfy", "telegram"))
    parser.add_argument("--server", metavar="URL", help="your own, in place of the public one")
    parser.add_argument("--wait", default="10m", metavar="10m", help="for you; default: 10m")


def phone(args: Namespace) -> int:
    """Set a phone up, and prove that its buttons work."""
    home, timeout = Home.find(args.home), durations.seconds(args.wait)
    with operator_for(home) as operator:
        operator.set_up_phone(args.service, server=args.server, timeout=timeout, show=_show)
    output.say("It works. Questions now reach your phone.")
    if not watch_process.running(home):
        output.say("Its buttons need the watch, which is not running: `killgate watch --install`.")
    return output.YES


def _show(step: SetupStep) -> None:
    if step.link and sys.stdout.isatty():  # first, or it would push the words off a small screen
        segno.make(step.link, micro=False).terminal(compact=True)
    output.say(step.text)
    if step.link:
        output.say(step.link)
    sys.stdout.flush()
