"""`verify`, `backup` and `recover`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.records import recoveries
from killgate.engine.service.governed import Governed
from killgate.engine.views import snapshots
from killgate.store.chain import Head
from killgate.store.record import Record, Redaction


def verify_arguments(parser: ArgumentParser) -> None:
    """Add the options of `verify`."""
    parser.add_argument("--head", metavar="SEQ:HASH", help="a head that you noted elsewhere")


def verify(args: Namespace) -> int:
    """Check the hash chain. Exits 1 if it is broken."""

    anchor = None if args.head is None else Head.parse(args.head)
    if args.head is not None and anchor is None:
        raise KillgateError("--head must be SEQ:HASH, with all 64 digits of the hash.")
    home = Home.find(args.home)
    with Governed(home) as service, output.ProgressLine("Verifying") as progress:
        sound, bad, problem = service.verify([anchor] if anchor else [], progress)
    breaks: list[Record] = []
    redactions: list[Record] = []
    if bad is None:
        with snapshots.present(home) as snapshot:
            breaks = snapshot.reader.find(recoveries.Recovery.kind)
            redactions = snapshot.reader.find(Redaction.kind)
    if args.json:
        facts = {"records": sound.seq, "head": str(sound), "recoveries": [r.seq for r in breaks]}
        facts["redactions"] = [record.seq for record in redactions]
        output.emit({"ok": bad is None, "first_bad": bad, "problem": problem, **facts})
    elif bad is None:
        output.say(f"The chain holds: {counted(sound.seq, 'record')}.", f"Head: {sound}")
        output.say(*(f"It was recovered at record {r.seq}, on {r.time[:10]}." for r in breaks))
        output.say(*(f"It was redacted at record {r.seq}, on {r.time[:10]}." for r in redactions))
    else:
        output.say(
            f"BROKEN: record {bad} {problem}.", "`killgate recover [BACKUP]` goes on from here."
        )
    return output.YES if bad is None else output.NO


def backup_arguments(parser: ArgumentParser) -> None:
    """Add the options of `backup`."""
    parser.add_argument("file", type=Path, metavar="F", help="a new SQLite file")


def backup(args: Namespace) -> int:
    """Copy the ledger to a new file."""
    with (
        Governed(Home.find(args.home)) as service,
        output.ProgressLine("Copying") as progress,
    ):
        head = service.backup(args.file, progress)
    if args.json:
        output.emit({"file": args.file.absolute(), "records": head.seq, "head": str(head)})
    else:
        output.say(f"Copied {counted(head.seq, 'record')} to {args.file}, and verified the copy.")
    return output.YES


def recover_arguments(parser: ArgumentParser) -> None:
    """Add the options of `recover`."""
    parser.add_argument("backup", nargs="?", type=Path, metavar="BACKUP")


def recover(args: Namespace) -> int:
    """Set a damaged ledger aside, and go on from what is left or from a backup."""
    with (
        operator_for(Home.find(args.home)) as operator,
        output.ProgressLine("Recovering") as progress,
    ):
        mended = operator.recover(args.backup, progress)
    if args.json:
        output.emit(mended)
        return output.YES
    output.say(f"Recovered, with {counted(mended.kept, 'record')} kept and the break on record.")
    if mended.set_aside:
        output.say(f"The old ledger is kept in the home as {mended.set_aside}.")
    if mended.policy_restored:
        output.say(
            "The backup's policy is in force. Put its keys in secrets.env: no backup has them."
        )
    if mended.config_set_aside:
        output.say(
            f"killgate.toml now holds that policy. The old one is {mended.config_set_aside}."
        )
    output.say(
        "Denials, unknown outcomes, directives, theses and holds that could be read still stand.",
        "No earlier approval can be used.",
    )
    if mended.lost:
        output.say(
            "",
            "PAUSED: everything, because this could not be read and may be lost:",
            *(f"  {part}" for part in mended.lost),
            f"It may have held {recoveries.AT_RISK}.",
            "Check the inbox, your directives and your theses. Then run `killgate resume`.",
        )
    return output.YES
