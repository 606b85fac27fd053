"""Timing side by side, and the rows of the report."""

import statistics
import subprocess
import time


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
