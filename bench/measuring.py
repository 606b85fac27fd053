"""Timing side by side, and the rows of the report."""

import ctypes
import statistics
import subprocess
import time

import psutil

IDLE_SHARE = 0.005  # of a core, for the console
_IDLE_SECONDS = 30


def interleaved(cases, rounds, each=1, clock=time.perf_counter):
    """Each case's median seconds. They take turns, so that a slow spell touches all alike."""
    samples = {name: [] for name in cases}
    for case in cases.values():
        case()
    for _ in range(rounds):
        for name, case in cases.items():
            for _ in range(each):
                began = clock()
                case()
                samples[name].append(clock() - began)
    return {name: statistics.median(taken) for name, taken in samples.items()}


def process(*words, env=None, stdin=b"", codes=(0,)):
    def run():
        done = subprocess.run(words, env=env, input=stdin, stdout=subprocess.DEVNULL)
        if done.returncode not in codes:
            raise RuntimeError(f"{words} exited {done.returncode}")

    return run


def cpu_shares(pids, wait):
    """The share of a core that each process uses while `wait` passes half a minute."""
    before = [_cpu_seconds(pid) for pid in pids]
    wait(_IDLE_SECONDS)
    spent = (_cpu_seconds(pid) - was for pid, was in zip(pids, before, strict=True))
    return [seconds / _IDLE_SECONDS for seconds in spent]


def _cpu_seconds(pid):
    """By the process's own CPU clock where there is one, as psutil counts in steps of 10 ms."""
    times, clock = psutil.Process(pid).cpu_times(), ctypes.c_int()
    find_clock = getattr(ctypes.CDLL(None), "clock_getcpuclockid", None)
    if find_clock is None or find_clock(pid, ctypes.byref(clock)):
        return sum(times[:4])
    return time.clock_gettime(clock.value) + times.children_user + times.children_system


def percent(share):
    return f"{share:.2%}"


def ms(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 0}f} ms"


def header():
    print("| Work | killgate | Beside | Ratio | Goal | Met |\n|---|---|---|---|---|---|")


def row(work, ours, beside, theirs, *, at_most=None, faster=None, show=ms):
    """The goal is a ratio of `at_most` so much, or to be so many times `faster`."""
    if faster:
        ratio, goal, met = f"{theirs / ours:.1f}× faster", f"{faster}×", theirs / ours >= faster
    else:
        ratio, goal = f"{ours / theirs:.2f}×", f"≤ {at_most:.3g}×" if at_most else ""
        met = at_most and ours / theirs <= at_most
    verdict = "" if not goal else "yes" if met else "**no**"
    print(
        f"| {work} | {show(ours)} | {beside}: {show(theirs)} | {ratio} | {goal} | {verdict} |",
        flush=True,
    )
