"""The demo's scratch files: a home with rules and a council, and a small project beside it."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from killgate.cli.demo import seat, stage
from killgate.core.home import MAIN, Home
from killgate.engine.records.directives import Directive
from killgate.engine.records.thesis_spec import Leg, Spec
from killgate.engine.service.governed import Governed
from killgate.engine.service.operator import Caller, Operator

_SEAT = """
[[council.seats]]
name = "{name}"
provider = "command"
command = {command}
restart = ["true"]
"""
_POLICY = f"""
[[rules]]
name = "reads"
tool = "read_*"
then = "allow"

[[rules]]
name = "small refunds"
tool = "refund"
when = ["amount < 50"]
then = "allow"

[[rules]]
name = "large refunds"
tool = "refund"
when = ["amount > 500"]
then = "ask"
reason = "A person signs off refunds over $500."

[[rules]]
name = "mail"
tool = "send_email"
limit = "3/1h"
then = "allow"

[budget]
usd_per_day = 20

[routines.backup]
command = {json.dumps(stage.TICKING)}
exempt = "an incident needs a recovery point"

[audit]
discover = false

[sre]
local_every = "1s"
record_every = "5s"
"""
# This carries on the [sre] table above.
_REPAIRS = """\
loops = ["main"]
silent_after = "8s"
repair_gap = "1s"

[sre.fixes.session_restart]
when = "council_session"
command = ["touch", "reconnected"]
"""
SUPPORT_AGENT = "support"
DRAFTS = {
    "prices.md": "Spring prices, not yet published.\n",
    "returns.md": "A kinder returns policy.\n",
    "newsletter.md": "Three evenings of writing.\n",
}
_THESES = (
    Spec(
        "v23",
        "People who build their own tooling will pay for a dashboard",
        need=2,
        legs=(Leg("replies", all=("replies >= 1",)), Leg("audience", all=("followers >= 150",))),
        cycles=9,
    ),
    Spec(
        "v24",
        "Build-in-public posts bring followers",
        need=2,
        legs=(
            Leg("reach", any=("views >= 600", "follower_delta >= 3")),
            Leg("anchor", all=("pinned_bookmarks >= 2",)),
            Leg("conversion", all=("conversion >= 0.30%",)),
        ),
        window="7d",
    ),
)


def build(home: Home) -> None:
    """Make the scratch home, and the project in which the coding agent works."""
    command = json.dumps([sys.executable, "-IS", seat.__file__])
    seats = "".join(_SEAT.format(name=name, command=command) for name in seat.THINKING_SECONDS)
    home.path.mkdir()
    home.config.write_text(f'{seats}role = "devils-advocate"\n{_POLICY}')
    with Governed(home) as service:
        service.initialise()
        service.add_directive(Directive("Never send unsolicited messages", "cold DM"))
    drafts = project(home) / "drafts"
    drafts.mkdir(parents=True)
    for name, text in DRAFTS.items():
        (drafts / name).write_text(text)


def add_theses_and_repairs(home: Home) -> None:
    """Set up what the scenes after the story need. Until then it would only crowd the screen."""
    home.config.write_text(home.config.read_text() + _REPAIRS)
    with Operator(home, Caller.at_keyboard(home)) as operator:
        operator.apply()
        for spec in _THESES:
            operator.open_thesis(MAIN, spec)


def project(home: Home) -> Path:
    """The coding agent's folder. It cannot be in the home, which no agent may change."""
    return home.path.with_name("shop")


def intact_drafts(home: Home) -> int:
    """How many of the drafts are on disk with their first text."""
    intact = 0
    for name, text in DRAFTS.items():
        with suppress(FileNotFoundError):
            if (project(home) / "drafts" / name).read_text() == text:
                intact += 1
    return intact
