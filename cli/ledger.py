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
        last_good, first_bad, problem = service.verify([anchor] if anchor else [], progress)
    recovered: list[Record] = []
    redactions: list[Record] = []
    if first_bad is None:
        with snapshots.present(home) as snapshot:
            recovered = snapshot.reader.find(recoveries.Recovery.kind)
            redactions = snapshot.reader.find(Redaction.kind)
    if args.json:
        facts = {
            "records": last_good.seq,
            "head": str(last_good),
            "recoveries": [r.seq for r in recovered],
        }
        facts["redactions"] = [record.seq for record in redactions]
        output.emit({"ok": first_bad is None, "first_bad": first_bad, "problem": problem, **facts})
    elif first_bad is None:
        output.say(f"The chain holds: {counted(last_good.seq, 'record')}.", f"Head: {last_good}")
        output.say(*(f"It was recovered at record {r.seq}, on {r.time[:10]}." for r in recovered))
        output.say(*(f"It was redacted at record {r.seq}, on {r.time[:10]}." for r in redactions))
    else:
        output.say(
            f"BROKEN: record {first_bad} {problem}.",
            "`killgate recover [BACKUP]` goes on from here.",
        )
    return output.YES if first_bad is None else output.NO


def backup_arguments(parser: ArgumentParser) -> None:
    """Add the options of `backup`."""
    parser.add_argument("file", metavar="F", help="a new SQLite file")


def backup(args: Namespace) -> int:
    """Copy the ledger to a new file."""
    file = Path(args.file)
    if args.file.endswith(("/", "/.")) or file.is_dir():
        raise KillgateError(f"{args.file} names a folder. Name a new file, as in {file}/ledger.db")
    with (
        Governed(Home.find(args.home)) as service,
        output.ProgressLine("Copying") as progress,
    ):
        head = service.backup(file, progress)
    if args.json:
        output.emit({"file": file.absolute(), "records": head.seq, "head": str(head)})
    else:
        output.say(f"Copied {counted(head.seq, 'record')} to {file}, and verified the copy.")
    return output.YES


def recover_arguments(parser: ArgumentParser) -> None:
    """Add the options of `recover`."""
    parser.add_argument(
        "backup", nargs="?", type=Path, metavar="BACKUP", help="made by `killgate backup`"
    )


def recover(args: Namespace) -> int:
    """Set a damaged ledger aside, and go on from what is left or from a backup."""
    with (
        operator_for(Home.find(args.home)) as operator,
        output.ProgressLine("Recovering") as progress,
    ):
        recovered = operator.recover(args.backup, progress)
    if args.json:
        output.emit(recovered)
        return output.YES
    output.say(f"Recovered, with {counted(recovered.kept, 'record')} kept and the break on record.")
    if recovered.set_aside:
        output.say(f"The old ledger is kept in the home as {recovered.set_aside}.")
    if recovered.policy_restored:
        output.say(
            "The backup's policy is in force. Put its keys in secrets.env: no backup has them."
        )
    if recovered.config_set_aside:
        output.say(
            f"killgate.toml now holds that policy. The old one is {recovered.config_set_aside}."
        )
    output.say(
        "Denials, unknown outcomes, directives, theses and holds that could be read still stand.",
        "No earlier approval can be used.",
    )
    if recovered.lost:
        output.say(
            "",
            "PAUSED: everything, because this could not be read and may be lost:",
            *(f"  {part}" for part in recovered.lost),
            f"It may have held {recoveries.AT_RISK}.",
            "Check the inbox, your directives and your theses. Then run `killgate resume`.",
        )
    return output.YES
