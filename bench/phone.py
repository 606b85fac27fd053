"""From a button on a real ntfy server to the start of the action that waited for it."""

import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import scratch
from measuring import IDLE_SHARE, cpu_shares, percent, row

import killgate

from support.phones import NTFY, NtfyHand, ntfy_server

_ROUNDS = 5  # with more, the questions would count as a flood


def button(stage):
    if not NTFY:
        print("The button is not timed: ntfy is neither on the PATH nor in NTFY_SERVER.")
        return
    with ntfy_server(stage.folder) as http, ThreadPoolExecutor(1) as pool:
        hand, home = NtfyHand(http), stage.folder / "phone"
        env = scratch.new_home(home, hand.config, hand.secrets)
        scratch.new_home(stage.folder / "no-phone")
        watch = subprocess.Popen([scratch.PROGRAM, "watch"], env=env, stderr=subprocess.DEVNULL)
        try:
            with (
                killgate.Governor(home) as gov,
                killgate.Governor(stage.folder / "no-phone") as own,
            ):
                rounds = [
                    (_pressed(hand, gov, pool), _round_trip(http) + _decision(own))
                    for _ in range(_ROUNDS)
                ]
            time.sleep(5)
            [idle] = cpu_shares([watch.pid], time.sleep)
        finally:
            watch.terminate()
            watch.wait()
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    row("From a button to the start", ours, "an ntfy round trip and a decision", bare, at_most=2)
    work, beside = "Idle watch with a phone, CPU", "the console's allowance"
    row(work, idle, beside, IDLE_SHARE, at_most=0.5, show=percent)


def _pressed(hand, gov, pool):
    text = os.urandom(4).hex()

    def act():
        with gov.guard(text, wait=True):
            return time.perf_counter()

    started = pool.submit(act)
    approve = hand.sees(text)["Approve"]
    time.sleep(1)  # a person presses when the watch is at rest
    began = time.perf_counter()
    hand.press(approve)
    return started.result(30) - began


def _round_trip(http):
    with http.stream("GET", "/bare/json") as stream:
        lines = stream.iter_lines()
        next(lines)
        began = time.perf_counter()
        http.post("/bare", content="pressed")
        next(lines)
        return time.perf_counter() - began


def _decision(gov):
    votes, began = scratch.votes(), time.perf_counter()
    with gov.guard("post it", votes=votes):
        return time.perf_counter() - began
