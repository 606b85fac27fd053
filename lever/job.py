"""The wrapper that runs a job, and freezes, thaws or ends it as the flags change.

The wrapper stays the job's parent, in its process group, and is never stopped itself: a shell that
saw its child stop would take the terminal back.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from killgate.core.home import FLEET, Home
from killgate.lever import control, flags, launch, processes, registry, signals, trees
from killgate.lever.output_tail import OutputTail
from killgate.lever.policy_copy import OnPause
from killgate.lever.processes import Process
from killgate.lever.registry import RunningJob
from killgate.lever.secrets import child_environment
from killgate.lever.supervisor import Exit, Supervisor
from killgate.lever.witness import Witness


class Terms(NamedTuple):
    """What a job is called, and how the lever treats it."""

    name: str
    scope: str | None
    also: str | None = None  # a second scope whose flag it obeys
    on_pause: OnPause = "freeze"
    exempt: str | None = None
    grace: float = 0.0
    allowed: Sequence[str] = ()  # the ids of the holds that the operator lets it run under
    is_routine: bool = False
    timeout: float | None = None
    on_timeout: Callable[[], None] = lambda: None


def supervise(
    home: Home, argv: Sequence[str], *, name: str, scope: str | None, also: str | None = None
) -> int | None:
    """Run a command that is no routine, and return its exit code. See `run`."""
    ended = run(home, argv, Terms(name, scope, also))
    return ended.code if ended else None


def run(home: Home, argv: Sequence[str], terms: Terms) -> Exit | None:
    """Run a command as a job, and return how it ended.

    Returns None if a pause kept it from starting, and raises OSError if it cannot be started. Call
    this from the main thread, since it takes over the signals.
    """
    obeyed = tuple(dict.fromkeys((*flags.obeyed(terms.scope), *flags.obeyed(terms.also))))
    is_agent = FLEET in obeyed or os.isatty(0)
    job = RunningJob(
        wrapper=_identify(os.getpid()),
        roots=(),
        name=terms.name,
        scope=terms.scope,
        flags=obeyed,
        on_pause=terms.on_pause,
        exempt=terms.exempt,
        started=time.time(),
        grace=0.0 if is_agent else terms.grace,
    )
    if _is_held(home, job, terms):
        return None
    if processes.has_children():  # `decide` may have started a process to deliver notices
        children = (info for info in processes.list_all() if info.parent == job.wrapper.pid)
        job = job._replace(earlier_children=tuple(info.process for info in children))
    tail = OutputTail() if terms.is_routine else None
    try:
        ended = _start_and_wait(home, argv, job, terms, tail)
    finally:
        output = tail.collect() if tail else b""
    return ended._replace(output=output) if ended else None


def exit_like(code: int) -> int:
    """End as the job ended: return its exit code, or die of the same signal."""
    if code >= 0:
        return code

    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core dump would overwrite the job's
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(-code, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
    os.kill(os.getpid(), -code)
    return 128 - code


def _start_and_wait(
    home: Home, argv: Sequence[str], job: RunningJob, terms: Terms, tail: OutputTail | None
) -> Exit | None:
    def prepare() -> None:
        signal_queue.restore_in_child()
        if tail:
            tail.redirect()

    with signals.SignalQueue() as signal_queue, ExitStack() as cleanup:
        launch.adopt_orphans(enabled=True)
        cleanup.callback(launch.adopt_orphans, enabled=False)
        witness = Witness() if terms.is_routine else None
        helper_pids = (witness and witness.pid, tail and tail.relay_pid)
        helpers = (processes.identify(pid) for pid in helper_pids if pid)
        child = launch.HeldProcess(argv, child_environment(home, terms.scope), prepare)
        cleanup.callback(child.close)
        if tail:
            tail.hand_over()
        job = job._replace(
            roots=(_identify(child.pid),),
            earlier_children=(*job.earlier_children, *filter(None, helpers)),
            run_unrecorded=terms.is_routine,
        )
        if terms.allowed:
            registry.write_mark(home, job, "allowed", terms.allowed)
        # We register and then read the flags, while `pause` sets a flag and then lists the jobs.
        # So however the two interleave, at least one of them sees the other.
        registry.enter(home, job)
        cleanup.callback(_deregister, home, job)
        if witness:
            cleanup.callback(witness.close)
        if _is_held(home, job, terms):
            child.cancel()
            return None
        supervisor = Supervisor(home, job, signal_queue, witness)
        child.release()
        ended = supervisor.until_exit(terms.timeout, terms.on_timeout)
        if tail:
            tail.let_relay_exit()
        return ended


def _is_held(home: Home, job: RunningJob, terms: Terms) -> bool:
    holds = control.holds_over(home, job)
    return not job.exempt and any(hold.id not in terms.allowed for hold in holds)


def _deregister(home: Home, job: RunningJob) -> None:
    """Take the job off the list, unless it left processes running that `pause` must still reach."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:  # no child is left
        registry.leave(home, job)
        return
    with signals.not_suspended():
        if control.is_ending(home, job):
            control.end(home, [job])
        else:
            control.enforce(home, [job], at_once=True)  # we will not be here to do it later
    left = tuple(info.process for info in trees.ProcessTable().members([job]))
    if left:
        registry.enter(home, job._replace(roots=left, run_unrecorded=False))
    else:
        registry.leave(home, job)


def _identify(pid: int) -> Process:
    if process := processes.identify(pid):
        return process
    raise OSError(f"Cannot look at process {pid}, so it could not be frozen. Is /proc mounted?")
