"""Write a ledger with a little of everything, to keep when a format is released: FILE."""

import os
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parent.parent))

from killgate.core import identity
from killgate.engine.escalations import asking
from killgate.engine.gate import patterns
from killgate.engine.importer import importing
from killgate.engine.maintenance import recovery
from killgate.engine.records import actions, verdicts
from killgate.engine.records.directives import Directive
from killgate.engine.thesis import lifecycle, observing, publishing
from killgate.lever import checking, processes

from support.council import CASES, NAMES, all_but, command_seat, no, says, table, yes
from support.watching import NO_DISCOVERY, Watched, fix
from support.world import World, read_thesis

BALLOT = {"choice": "B", "confidence": 0.9, "lesson": "ask first", "directive": "No dashboards"}
SEAT = f'if grep -q \'"question":"thesis"\'; then {says(BALLOT)}; else {says(yes())}; fi'
ASKED = "".join(command_seat(name, SEAT) for name in NAMES)
HANDED = "".join(table("[council.seats]", name=name, provider="external") for name in NAMES)
REST = NO_DISCOVERY + table("notify", command=["true"]) + table("publish", command=["echo", "ok"])
BROKEN = table("sre.probes.site", command=["test", "-e", "ran"]) + fix("site", "site")


def live_through(world):
    dissent = [{**vote, "cost_usd": 0.0004} for vote in all_but(no("advocate"))]
    world.decide("write a record", dissent, command=["write"], payload="naïve")
    world.approve(
        world.decide("write a record", dissent, command=["write"], payload="naïve").escalation
    )
    runner = processes.identify(os.getpid())
    world.gate.finish(
        world.decide("write a record", command=["write"], payload="naïve", runner=runner), "done"
    )
    world.pause()
    world.resume()
    checking.exit_if_paused("digest", home=world.home.path)
    patterns.add(world.workspace, Directive("No refunds", "refund", Decimal(20)))
    world.apply(ASKED + REST + BROKEN)
    world.gate.end_cycle("main", world.gate.start_cycle("main").cycle)
    Watched(world).tick()
    world.open_thesis(read_thesis(CASES / "thesis-v23.toml"), "blog")
    observing.observe(
        world.workspace, "blog", [("replies", 0), ("followers", 77)], notes=["none came"]
    )
    lifecycle.evaluate(world.workspace, "blog", early="no replies", answers=())
    publishing.publish(world.workspace, verdicts.latest(world.workspace.read())[0])
    importing.import_file(world.workspace, CASES / "incidents.jsonl", importing.ImportOptions())
    asking.escalate(world.workspace, "buy credits?", "main", allowed=60)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    propose = actions.propose
    with (
        # So that no path of this machine is kept.
        mock.patch.object(
            actions, "propose", lambda *a, **k: propose(*a, **k | {"folder": "/srv"})
        ),
        tempfile.TemporaryDirectory() as folder,
        mock.patch.multiple(identity, user=lambda: "ops", host=lambda: "srv"),
    ):
        scratch = World(Path(folder) / "home", HANDED + REST)
        live_through(scratch)
        print(recovery.backup(scratch.workspace, target, lambda done, total: None))
        scratch.workspace.close()
