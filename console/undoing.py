"""Putting back what an agent's call destroyed."""

import asyncio
from typing import TYPE_CHECKING

from killgate.console.controller import ViewController
from killgate.console.dialogs import ConfirmDialog
from killgate.core.errors import KillgateError
from killgate.widgets import styles
from killgate.widgets.page import Document
from killgate.widgets.tables import Labelled, facts

if TYPE_CHECKING:
    from killgate.engine.service.undoing import Restored


async def undo(view: ViewController) -> None:
    """Ask whether to undo the selected call."""
    view.actions.require_writable()
    call = view.screen.page.call_to_undo()
    if call is None:
        raise KillgateError("Nothing to undo here. Among an agent's calls, pick one that is saved.")
    save = await view.briefly(asyncio.wrap_future(view.actions.find_save(call.save)), "The disk")
    entries = [
        Labelled("Call", call.summary, "text bold"),
        Labelled("Made", f"{styles.dated(call.at)}, by {call.agent}"),
        Labelled("Folder", call.folder),
        Labelled("Puts back", save.contents),
        Labelled("Later work", "whatever this overwrites is saved first", "quiet"),
    ]

    def done(restored: "Restored") -> None:
        back = f" To take it back: killgate undo {restored.overwritten}"
        said = " ".join(("Undone.", *restored.warnings)) + (back if restored.overwritten else "")
        view.say(said, "warn" if restored.warnings else "good")

    async def confirmed(_: str) -> None:
        view.report(view.actions.undo(call.save), done=done, failed="Not undone")

    document = Document("Undo this call?", lambda: [facts(entries)])
    await view.ask(ConfirmDialog(document, verb="Undo", on_yes=confirmed))
