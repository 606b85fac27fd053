"""`redact`."""

import sys
from argparse import ArgumentParser, Namespace
from getpass import getpass

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.maintenance.redact import LONGEST, Redacted


def redact_arguments(parser: ArgumentParser) -> None:
    """Add the options of `redact`."""
    parser.add_argument("seq", nargs="?", metavar="SEQ", help="remove all the text of this record")
    parser.add_argument(
        "--matching", metavar="TEXT", help="remove this text everywhere; - reads it from stdin"
    )
    parser.add_argument("--reason", default="", metavar="WHY", help="kept on the ledger")


def redact(args: Namespace) -> int:
    """Remove text from the records, and exit 1 if it is left somewhere.

    No message repeats an argument, since that may be the secret.
    """
    if (args.seq is None) == (args.matching is None) or not (args.seq or "0").isdecimal():
        raise KillgateError("Give either a record's number, or --matching TEXT.")
    home = Home.find(args.home)
    with operator_for(home) as operator:
        if args.seq is not None:
            done = operator.redact_record(int(args.seq[:20] or 0), args.reason)
        else:
            text = _read_text() if args.matching == "-" else args.matching
            done = operator.redact_matching(text, args.reason)
    if args.json:
        output.emit(done)
    else:
        _report(done, is_shared=home.membership.exists())
    return output.NO if done.remaining else output.YES


def _read_text() -> str:
    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        return getpass("Text to redact (not shown): ")
    content = sys.stdin.buffer.read(8 * LONGEST)
    return content.decode("utf-8-sig", errors="surrogateescape")


def _report(done: Redacted, *, is_shared: bool) -> None:
    if done.records:
        changed = counted(len(done.records), "record")
        output.say(f"Redacted {changed}. Record {done.listed_in} lists the changes.")
    else:
        output.say("No record was changed.")
    if done.voided:
        output.say(f"Void, and to be asked again: {', '.join(done.voided)}.")
    output.say(*(f"Cleaned {name}." for name in done.cleaned))
    output.say(*(f"NOT REMOVED from {place}" for place in done.remaining))
    output.say("Backups, exports and messages already sent are unchanged. Replace a leaked key.")
    if is_shared:
        output.say("So are the server's WAL and replicas, and the files of other hosts.")
