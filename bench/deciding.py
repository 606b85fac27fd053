"""The durable decision through the Python API, and a round of model seats."""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import peers
import scratch
from measuring import interleaved, row

import killgate

from support.models import ModelServer, completion


def guarded(governor, votes=()):
    def decide():
        with governor.guard("post the digest", payload="the digest's text", votes=votes):
            pass

    return decide


def decision(stage):
    votes = scratch.votes()
    scratch.new_home(stage.folder / "deciding")
    million = stage.filled(1_000_000)
    with ExitStack() as stack:
        fresh, large = (
            stack.enter_context(killgate.Governor(home))
            for home in (stage.folder / "deciding", million["KILLGATE_HOME"])
        )
        stack.callback(peers.stop_dbos)
        cases = {
            "ours": guarded(fresh, votes),
            "large": guarded(large, votes),
            "bare": peers.bare_sqlite(stage.folder / "bare.db", votes),
            "rows": peers.bare_ledger(stage.folder / "rows.db", votes),
            "toolkit": peers.toolkit(stage.folder / "toolkit.db", votes),
            "dbos": peers.dbos(f"sqlite:///{stage.folder}/dbos.db", votes),
            "langgraph": peers.langgraph(stage.folder / "langgraph.db", votes),
        }
        took = interleaved(cases, rounds=7, each=200)
    row("Durable decision", took["ours"], "DBOS on WAL", took["dbos"], faster=3.5)
    row("Durable decision", took["ours"], "LangGraph", took["langgraph"], faster=3)
    row("Durable decision", took["ours"], "bare SQLite, two commits", took["bare"], at_most=2.5)
    row("Durable decision", took["ours"], "its rows alone, with indexes", took["rows"])
    row("Durable decision", took["ours"], "Microsoft's toolkit, which never syncs", took["toolkit"])
    row("The same on a million records", took["large"], "a new ledger", took["ours"], at_most=1.1)
    if shutil.which("strace"):
        syncs = (_syncs(stage, 220) - _syncs(stage, 20)) / 200
        row(
            "Syncs in a decision, checkpoints included",
            syncs,
            "two commits",
            2,
            show="{:.2f}".format,
        )


def round_of_models(stage):
    def after_a_second(handler):
        time.sleep(1)
        handler.reply(200, completion("openai", json.dumps(scratch.votes()[0])))

    server = ModelServer(after_a_second)
    scratch.new_home(stage.folder / "models", "".join(map(server.seat, scratch.SEATS)))
    with killgate.Governor(stage.folder / "models") as governor:
        took = interleaved({"round": guarded(governor)}, rounds=7)
    server.close()
    row("A round of five HTTP seats", took["round"], "the slowest seat", 1, at_most=1.1)


def _syncs(stage, decisions):
    program = (
        f"import killgate\nwith killgate.Governor({str(stage.folder / 'deciding')!r}) as gov:\n"
        f" for _ in range({decisions}):\n  with gov.guard('x', votes={scratch.votes()!r}): pass"
    )
    trace = ["strace", "-f", "-e", "trace=fsync,fdatasync", sys.executable, "-c", program]
    return len(re.findall(r"sync\(", subprocess.run(trace, capture_output=True, text=True).stderr))
