"""The shared ledger, on a PostgreSQL server started for the purpose."""

import json
import multiprocessing
import statistics
import subprocess
import time
from contextlib import ExitStack

import peers
import scratch
from deciding import guarded
from measuring import interleaved, process, row
from scratch import PROGRAM

import killgate

from support.postgres import programs_folder, running_server
from support.waiting import wait_until

_SECONDS = 4


def shared(stage):
    if programs_folder() is None:
        print("PostgreSQL is not installed, so its rows are left out.")
        return
    with running_server() as server:
        _throughput(stage, server)
        _decision(stage, server)
        one, twenty = (_confirmed(stage, server, hosts) for hosts in (1, 20))
        row("`pause`, confirmed by 20 other hosts", twenty, "by one", one, at_most=2)


def _join(stage, name, url):
    store = f'[store]\nurl_env = "URL"\nhost = "{name}"\n'
    return scratch.new_home(stage.folder / name, scratch.EXTERNAL + store, f"URL={url}")


def _decision(stage, server):
    votes = scratch.votes()
    with killgate.Governor(_join(stage, "alone", server.new_url())["KILLGATE_HOME"]) as governor:
        cases = {"ours": guarded(governor, votes), "dbos": peers.dbos(server.new_url(), votes)}
        took = interleaved(cases, rounds=5, each=100)
        peers.stop_dbos()
    row("Durable decision on PostgreSQL", took["ours"], "DBOS, same server", took["dbos"], faster=2)


def _confirmed(stage, server, others):
    url = server.new_url()
    here, *rest = (_join(stage, f"of{others}-{number}", url) for number in range(others + 1))

    def hosts():
        return json.loads(subprocess.check_output([PROGRAM, "hosts", "--json"], env=here))["hosts"]

    with ExitStack() as stack:
        for env in rest:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            watch = stack.enter_context(subprocess.Popen([PROGRAM, "watch"], env=env, **quiet))
            stack.callback(watch.terminate)
        wait_until(lambda: sum(host["in_contact"] for host in hosts()) == others, 120)
        samples = []
        for _ in range(7):
            time.sleep(3)  # for the watches to come to rest
            began = time.perf_counter()
            process(PROGRAM, "pause", env=here)()
            samples.append(time.perf_counter() - began)
            process(PROGRAM, "resume", env=here)()
    return statistics.median(samples)


def _throughput(stage, server):
    url, rates = server.new_url(), {}
    homes = [_join(stage, f"writer{number}", url)["KILLGATE_HOME"] for number in range(32)]
    for writers in (1, 2, 4, 8, 16, 32):
        ends = time.time() + 1 + _SECONDS
        with multiprocessing.get_context("fork").Pool(writers) as pool:
            rates[writers] = sum(pool.starmap(_write, [(h, ends) for h in homes[:writers]], 1))
        if writers > 1:
            work = f"Decisions a second on PostgreSQL, {writers} writers"
            row(work, rates[writers], "one writer", rates[1], show="{:.0f}".format)


def _write(home, ends):
    with killgate.Governor(home) as governor:
        decide, done = guarded(governor, scratch.votes()), 0
        while (now := time.time()) < ends:
            decide()
            done += now > ends - _SECONDS
    return done / _SECONDS
