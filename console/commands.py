"""What each command does."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING

from killgate.console.answers import Answers
from killgate.console.desk import PAGES
from killgate.console.guide import Guide
from killgate.console.keys import COMMANDS
from killgate.console.levers import Levers
from killgate.console.looking import Looking
from killgate.console.replay import Replay
from killgate.console.supposing import Supposing
from killgate.core.errors import KillgateError

if TYPE_CHECKING:
    from killgate.console.app import Console

_FOR_A_DIALOG = ("open", "back", "next", "previous", "yes", "no", "note", "other", "option")
_ALL_THE_WAY = 10**9


class Commands:
    def __init__(self, app: "Console") -> None:
        self._app = app
        levers, answers, guide = Levers(app), Answers(app), Guide(app)
        self.replay = replay = Replay(app)
        looking, supposing = Looking(app, replay), Supposing(app)
        self._handlers: dict[str, Callable[..., Awaitable[None] | None]] = {
            **{name: partial(app.desk.turn_to, name) for name in PAGES},
            "pause": levers.pause_all,
            "pause_scope": levers.pause_scope,
            "resume": levers.resume,
            "start_watch": levers.start_watch,
            "approve": answers.approve,
            "deny": answers.deny,
            "extend": answers.extend,
            "up": partial(looking.move, -1),
            "down": partial(looking.move, 1),
            "page_up": partial(looking.move, -1, paged=True),
            "page_down": partial(looking.move, 1, paged=True),
            "first": partial(looking.move, -_ALL_THE_WAY, to_the_end=True),
            "last": partial(looking.move, _ALL_THE_WAY, to_the_end=True),
            "next": lambda: app.desk.page.turn(1),
            "previous": lambda: app.desk.page.turn(-1),
            "open": looking.open,
            "back": looking.back,
            "filter": looking.filter,
            "typed": looking.typed,
            "scope": looking.scope,
            "follow": looking.follow,
            "copy": looking.copy,
            "replay": replay.toggle,
            "go": replay.go,
            "visit": replay.visit,
            "seek": lambda seq: replay.seek(int(seq)),
            "earlier": partial(replay.step, later=False),
            "later": partial(replay.step, later=True),
            "cycle_back": partial(replay.cycle, later=False),
            "cycle_on": partial(replay.cycle, later=True),
            "halt_back": partial(replay.halt, later=False),
            "halt_on": partial(replay.halt, later=True),
            "play": replay.play,
            "slower": partial(replay.pace, -1),
            "faster": partial(replay.pace, 1),
            "what_if": supposing.ask,
            "lower": partial(supposing.nudge, -1),
            "higher": partial(supposing.nudge, 1),
            "drop_seat": supposing.drop_seat,
            "palette": guide.palette,
            "help": guide.help,
            "theme": guide.theme,
            "bell": guide.bell,
            "quit": app.exit,
        }

    async def perform(self, command: str) -> None:
        """A command is its name, and after a space what it is about."""
        app, (name, *about) = self._app, command.split(" ", 1)
        if app.dialog and name in _FOR_A_DIALOG:
            await app.dialog.act(command)
        elif name in COMMANDS and not app.stage.allows(name):
            key = app.keymap.labels("replay")[0]
            if COMMANDS[name].needs == "live":
                raise KillgateError(f"Replay runs nothing and answers nothing. {key} goes live.")
            app.say(f"That key is for replay, which {key} starts.")
        elif isawaitable(started := self._handlers[name](*about)):
            await started
