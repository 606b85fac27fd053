"""`log`, `export`, `verify`, `backup` and `recover`."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Container, Iterable
from pathlib import Path

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted, one_line
from killgate.engine.records import recoveries
from killgate.engine.service.governed import Governed
from killgate.engine.views import snapshots
from killgate.store.chain import Head
from killgate.store.export import json_lines
from killgate.store.reader import PAGE, Reader
from killgate.store.record import Record, Redaction

_SHOWN = 50


def log_arguments(parser: ArgumentParser) -> None:
    """Add the options of `log`."""
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="default: 50; all with --json")
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing new records")
    export_arguments(parser)


def log(args: Namespace) -> int:
    """Print the newest records, a line each."""
    from killgate.engine.records.kinds import BOOKKEEPING
    from killgate.engine.records.record_summaries import line_of

    hidden = () if args.json or args.kind else BOOKKEEPING

    def show(records: Iterable[Record]) -> None:
        if args.json:
            _print_json(records)
            return
        width = shutil.get_terminal_size().columns if _on_a_terminal() else None
        for record in records:
            if record.kind not in hidden:
                line = line_of(record).as_text()
                output.say(one_line(line, width) if width else line)

    after = 0

    def show_new(reader: Reader) -> None:
        nonlocal after
        show(reader.scan(*args.kind, scope=args.scope, after=after))
        after = reader.head.seq
        output.flush()

    home = Home.find(args.home)
    with snapshots.with_calls(home, output.warn) as snapshot:
        if args.limit is not None or not args.json:
            after = _before_last(snapshot.reader, args, hidden)
        show_new(snapshot.reader)
    if args.follow:
        snapshots.follow(home, show_new)
    return output.YES


def _before_last(reader: Reader, args: Namespace, hidden: Container[str]) -> int:
    """The `seq` after which come as many records as are to be shown."""
    missing, seq = _SHOWN if args.limit is None else abs(args.limit), reader.head.seq + 1
    while missing and (
        page := reader.find(
            *args.kind, scope=args.scope, before=seq, limit=min(missing, PAGE), newest_first=True
        )
    ):
        missing -= sum(record.kind not in hidden for record in page)
        seq = page[-1].seq
    return seq - 1


def export_arguments(parser: ArgumentParser) -> None:
    """Add the options of `export`."""
    parser.add_argument(
        "--kind", type=name, action="append", default=[], metavar="K", help="only this kind"
    )
    parser.add_argument("--scope", type=name, metavar="S", help="only this scope")


def name(text: str) -> str:
    """Read a kind or a scope. argparse quotes this function's name when it refuses a value."""
    if not text.isprintable():
        raise ValueError(text)
    return text


def export(args: Namespace) -> int:
    """Print every record as JSON Lines."""
    with snapshots.with_calls(Home.find(args.home), output.warn) as snapshot:
        _print_json(snapshot.reader.scan(*args.kind, scope=args.scope))
    return output.YES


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


def _on_a_terminal() -> bool:
    return bool(sys.stdout) and sys.stdout.isatty()  # a scheduler may have closed it


def _print_json(records: Iterable[Record]) -> None:
    """Exactly as stored, unless a terminal is reading."""
    if _on_a_terminal():
        for lines in json_lines(records):
            output.say(lines.decode().removesuffix("\n"))
    elif sys.stdout:
        sys.stdout.buffer.writelines(json_lines(records))
