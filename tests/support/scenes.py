"""A home with something in every pane, the same each time."""

import random
from decimal import Decimal
from unittest import mock

from killgate.engine.escalations import asking
from killgate.engine.gate import patterns
from killgate.engine.gate.request import Request
from killgate.engine.parsing import toml_file
from killgate.engine.records import actions, directives
from killgate.engine.records.health import Fix, Repair, health_key, repair_key
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.thesis import lifecycle, observing
from killgate.engine.watch import reports
from killgate.lever import coverage, runs

from support.council import CASES, NAMES, ballots, external_seats, no, yes

START = 1_775_091_600.0  # 2026-04-02 01:00 UTC
CONFIG = f"""
[budget]
usd_per_day = 20
[sre.hindsight]
url = "http://127.0.0.1:1"
[sre.chrome]
process = "chrome"
[routines.backup]
command = ["true"]
exempt = "an incident needs a recovery point"
{external_seats()}"""
THESIS = """
name = "v24"
claim = "Build-in-public posts bring followers"
window = "7d"
need = 2
legs = [
  {name = "reach", any = ["views >= 600", "bookmarks >= 1"]},
  {name = "anchor", all = ["pinned >= 2"]},
  {name = "conversion", all = ["conversion >= 0.30%"]},
]
"""
_ACTIONS = ("post the digest", "reply to a mention", "refresh the index", "email a trial user")
_REASONS = (
    "schema matches the migration",
    "reversible, small blast radius",
    "no directive applies",
    "the same write succeeded yesterday",
    "nothing here that cannot be undone",
)
DISSENT = (
    "not sure enough for a production write: the record has no idempotency key, "
    "so a retry would create the customer twice"
)


def votes(confidences=(0.81, 0.77, 0.74, 0.88, 0.72), *, dissent=None):
    cast = [
        yes(seat, confidence, reasoning=reasoning, cost_usd=0.0004)
        for seat, confidence, reasoning in zip(NAMES, confidences, _REASONS, strict=True)
    ]
    blocked = no("advocate", confidences[-1], reasoning=dissent, cost_usd=0.0004)
    return [*cast[:-1], blocked] if dissent else cast


def decide(world, text, cast, command=(), scope="main"):
    proposed = actions.propose(scope, text, command=command, folder="/srv/app")
    return world.gate.decide(Request(proposed, cast))


def escalate(world, text, hours=6, scope="main"):
    return asking.escalate(world.workspace, text, scope, allowed=hours * 3600).id


def open_thesis(world, text=THESIS, scope="main"):
    world.open_thesis(toml_file.load(text, Spec, "thesis"), scope)


def fill(world):
    """For a world made with CONFIG and a clock at START."""
    chance = random.Random(7)
    open_thesis(world, (CASES / "thesis-v23.toml").read_text())
    observing.observe(world.workspace, "main", [("replies", 0), ("followers", 77)])
    cast = ballots("BBBBB", reasoning="nobody replied", what_failed="the offer")
    with world.as_operator():
        lifecycle.evaluate(world.workspace, "main", early="no reply in a week", answers=cast)
    open_thesis(world)
    for text, match in (("No refunds over $50", "refund"), ("Never email a customer twice", None)):
        patterns.add(world.workspace, directives.Directive(text, match))
    for turn in range(39):
        world.clock.advance(200)
        sure = [chance.randint(74, 97) / 100 for _ in NAMES]
        dissent = "this may repeat yesterday's post" if turn in (8, 24) else None
        text = f"{_ACTIONS[turn % 4]} #{turn}"
        decide(
            world, text, votes(sure, dissent=dissent), scope="fleet" if turn % 5 == 0 else "main"
        )
        if turn % 3 == 0:
            _check(world, turn, chance)
    mind_the_lever(world)
    observing.observe(world.workspace, "main", [("views", 712), ("pinned", 1)])
    escalate(world, "buy 500 API credits?")
    for _ in range(2):
        world.clock.advance(20)
        command = ["./write-customer", "--id", "8841"]
        decide(world, "write customer record", votes(dissent=DISSENT), command)
    world.clock.advance(9)
    return world


def _check(world, turn, chance):
    ping = 6100 if turn == 21 else chance.randint(400, 1900)
    report = {"loop_lag": 200_000, "council_session": "UP", "hindsight_ping": ping}
    report |= {"chrome_pid": None if turn == 36 else 4411, "budget_burn": turn / 500}
    health = reports.from_report(report, reports.Thresholds(budget_usd=Decimal(20)))
    with world.workspace.write() as tx:
        tx.append(health, "global", key=health_key(world.workspace.node))
        if turn == 21:
            fix = Fix("memory_restart", "hindsight_ping 6100ms", None, None)
            seq = tx.append(fix, "main").seq
            repair = Repair(seq, fix.type, "done", after="ok")
            tx.append(repair, "main", key=repair_key(seq))


def mind_the_lever(world):
    rows = [("digest", "guarded", "crontab:3"), ("sync-crm", "unguarded", "crontab:7")]
    with mock.patch("time.time", world.clock):
        coverage.note_audit(
            world.home, {"crontab": coverage.AuditedSource(world.clock(), True, rows)}
        )
        runs.note(world.home, "digest", "fleet", "ran", code=0)
        runs.note(world.home, "backup", None, "ran", code=0)
