"""A thesis in a home of command seats, driven through the command line."""

import time
from pathlib import Path

from killgate.core.home import Home
from killgate.engine.thesis import lifecycle
from killgate.engine.workspace.workspace import Workspace

from support.council import command_seat, says, yes

THESIS = """\
name = "{}"
claim = "Posts bring followers"
window = "7d"
need = 1
[[legs]]
name = "reach"
all = ["views >= 600"]
"""


def choosing(choice, **more):
    """A script that says yes to actions, and casts this ballot."""
    ballot = says({"choice": choice, "confidence": 0.9, **more})
    return f"""if grep -q '"question":"thesis"'; then {ballot}; else {says(yes())}; fi"""


class Strategy:
    def __init__(self, shell, seats, config, ballot):
        scripts = [choosing(seat, **ballot) if len(seat) == 1 else seat for seat in seats]
        self.kg = shell.init(
            "".join(command_seat(f"s{n}", script) for n, script in enumerate(scripts)) + config
        )
        self.open("v1")

    def open(self, name):
        Path("thesis.toml").write_text(THESIS.format(name))
        self.kg("thesis", "open", "thesis.toml", operator=True, code=0)

    def judge(self, views=1):
        self.kg("observe", f"views={views}", code=0)
        return self.kg.json("thesis", "evaluate", "--early", "we know enough", code=0)

    def fail_days_ago(self, days, then=lambda workspace: None):
        """The same, by a clock that is behind: nothing has run since."""
        self.kg("observe", "views=1", code=0)
        with Workspace(Home(self.kg.home), clock=lambda: time.time() - days * 86400) as workspace:
            lifecycle.evaluate(workspace, "main", early="we know enough", answers=())
            then(workspace)

    def action(self):
        return self.kg.json("decide", "post")["status"]

    def verdicts(self):
        return [path.read_text() for path in sorted((self.kg.home / "verdicts").glob("*.md"))]
