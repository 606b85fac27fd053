"""`undo`: list what agents' calls destroyed, or put some of it back."""

import time
from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.core.home import Home
from killgate.core.text import ago, one_line
from killgate.engine.service.undoing import Caller, Save, Undoer

_MOST_LISTED = 30


def undo_arguments(parser: ArgumentParser) -> None:
    """Add the options of `undo`."""
    parser.add_argument("id", nargs="?", metavar="ID", help="the save to put back")
    parser.add_argument("--all", action="store_true", help="list older saves and edits too")


def undo(args: Namespace) -> int:
    """List the saves, or put one back."""
    home = Home.find(args.home)
    with Undoer(home, Caller.of_process(home)) as undoer:
        if args.id is None:
            _list(undoer.saves(every_edit=args.all), as_json=args.json, whole=args.all)
            return output.YES
        restored = undoer.undo(args.id)
    save = restored.save
    if args.json:
        output.emit(
            {**_fields(save), "overwritten": restored.overwritten, "warnings": restored.warnings}
        )
    else:
        output.say(f"Undid `{one_line(save.command, 200)}` in {one_line(save.project, 1000)}.")
        output.say(f"Put back: {one_line(save.contents, 1000)}.")
        output.say(f"The save was made {ago(time.time() - save.time)}.", *restored.warnings)
        if restored.overwritten:
            output.say(f"To take this back: killgate undo {restored.overwritten}")
    if undoer.unrecorded:
        output.warn(f"It is undone, but that is not on the ledger. {undoer.unrecorded}")
    return output.YES


def _list(saves: list[Save], *, as_json: bool, whole: bool) -> None:
    if as_json:
        output.emit({"saves": [_fields(save) for save in saves]})
        return
    if not saves:
        output.say("Nothing to undo. What a coding agent destroys is saved, and listed here.")
        return
    shown = saves if whole else saves[:_MOST_LISTED]
    rows = [
        (save.id, ago(time.time() - save.time), save.agent or "operator", save.command)
        for save in shown
    ]
    lines = output.table([("ID", "Saved", "Agent", "Destroyed by"), *rows])
    output.say(*output.cut_to_terminal(lines), "")
    if len(shown) < len(saves):
        output.say(f"--all lists {len(saves) - len(shown):,} more.")
    output.say(f"To put one back: killgate undo {saves[0].id}")


def _fields(save: Save) -> dict[str, object]:
    return {
        "id": save.id,
        "command": save.command,
        "agent": save.agent,
        "at": save.time,
        "project": save.project,
        "bytes": save.size,
    }
