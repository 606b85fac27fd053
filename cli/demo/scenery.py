"""The demo's home: its rules, theses and one directive."""

import json
import sys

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
crontab = ["CRONTAB"]

[sre]
loops = ["main"]
local_every = "1s"
record_every = "5s"
silent_after = "8s"
repair_gap = "1s"
chrome = {{ pid_file = "browser.pid" }}

[sre.fixes.session_restart]
when = "council_session"
command = ["touch", "reconnected"]
"""
_CRONTAB = "0 7 * * * ./newsletter.sh\n"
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
    """Write the demo's policy into a scratch home, and open its theses."""
    command = json.dumps([sys.executable, "-IS", seat.__file__])
    seats = "".join(_SEAT.format(name=name, command=command) for name in seat.THINKING_SECONDS)
    crontab = home.path / "crontab"
    crontab.write_text(_CRONTAB)
    policy = _POLICY.replace('"CRONTAB"', json.dumps(str(crontab)))
    home.config.write_text(f'{seats}role = "devils-advocate"\n{policy}')
    with Governed(home) as service:
        service.initialise()
        service.add_directive(Directive("Never send unsolicited messages", "cold DM"))
    with Operator(home, Caller.at_keyboard(home)) as operator:
        for spec in _THESES:
            operator.open_thesis(MAIN, spec)
