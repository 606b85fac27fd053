"""The wrapper that runs a job, and freezes, thaws or ends it as the flags change.

The wrapper stays the job's parent, in its process group, and is never stopped itself: a shell that
saw its child stop would take the terminal back.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from killgate.core.home import Home
from killgate.lever import control, flag_writer, flags, launch, processes, registry, signals, trees
from killgate.lever.policy_copy import OnPause
from killgate.lever.processes import Process
from killgate.lever.registry import Job
from killgate.lever.secrets import child_environment

# `pause` and `resume` act on the job themselves. Polling catches a flag's `touch` or `rm`.
_POLL_SECONDS = 0.2


def supervise(
    home: Home,
    argv: Sequence[str],
    *,
    name: str,
    scope: str | None,
    on_pause: OnPause = "freeze",
    exempt: str | None = None,
    also: str | None = None,
    is_routine: bool = False,
) -> int | None:
    """Run a command as a job, and return its exit code, or minus the signal that ended it.

    Returns None if a pause kept it from starting, and raises OSError if it cannot be started. The
    job obeys the flag of the scope in `also` as well as that of `scope`. Call this from the main
    thread, since it takes over the signals.
    """
    obeyed = tuple(dict.fromkeys((*flags.obeyed(scope), *flags.obeyed(also))))
    job = Job(
        wrapper=_identify(os.getpid()),
        roots=(),
        name=name,
        scope=scope,
        flags=obeyed,
        on_pause=on_pause,
        exempt=exempt,
        started=time.time(),
    )
    if control.holds_over(home, job) and not exempt:
        return None
    # `decide` may have started a process to deliver notices, which a pause must not freeze.
    earlier = (info.process for info in processes.list_all() if info.parent == job.wrapper.pid)
    job = job._replace(earlier_children=tuple(earlier))
    with signals.SignalQueue() as signal_queue, ExitStack() as cleanup:
        launch.adopt_orphans(enabled=True)
        cleanup.callback(launch.adopt_orphans, enabled=False)
        child = launch.HeldProcess(
            argv, child_environment(home, scope), signal_queue.restore_in_child
        )
        cleanup.callback(child.close)
        job = job._replace(roots=(_identify(child.pid),), run_unrecorded=is_routine)
        # We register and then read the flags, while `pause` sets a flag and then lists the jobs.
        # So however the two interleave, at least one of them sees the other.
        registry.enter(home, job)
        cleanup.callback(_deregister, home, job)
        if control.required_action(home, job):
            child.cancel()
            return None
        child.release()
        return _Supervisor(home, job, child.pid, signal_queue).until_exit()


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


class _Supervisor:
    """The wrapper's loop: it passes signals on to the job and keeps it in step with the flags."""

    def __init__(self, home: Home, job: Job, pid: int, signal_queue: signals.SignalQueue) -> None:
        self._home, self._job, self._pid, self._signal_queue = home, job, pid, signal_queue
        self._frozen: list[Process] = []

    def until_exit(self) -> int:
        """Loop until the job's first process exits, and return its exit code."""
        due = time.monotonic() + _POLL_SECONDS
        while (code := self._reap()) is None:
            received = self._signal_queue.wait(max(0.001, due - time.monotonic()))
            # A freeze sends us SIGCHLD. Do no work for it, or a pause that stops many jobs would
            # have to share the CPU with all their wrappers.
            if received and received.number == signal.SIGCHLD and time.monotonic() < due:
                continue
            due = time.monotonic() + _POLL_SECONDS
            if received and received.number in signals.PASSED_ON:
                self._pass_on(received)
            with signals.not_suspended(), suppress(OSError):  # the next poll tries again
                self._follow_flags()
        return code

    def _reap(self) -> int | None:
        """Collect every child that has exited. Returns the job's code, if it was among them."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return None
            if pid == self._pid:
                return os.waitstatus_to_exitcode(status)

    def _pass_on(self, received: signals.Received) -> None:
        number, root = received.number, self._job.roots[0]
        ends_it = number in signals.ENDING and not self._signal_queue.was_ignored(number)
        if ends_it and self._is_frozen():  # a frozen job cannot act on the signal by itself
            control.end(self._home, [self._job], number)
            root.send(number)  # `control.end` spares the watch, so send it directly as well
        elif not (received.from_terminal and _shares_our_group(self._pid)):
            root.send(number)  # otherwise the terminal has sent it to the job already

    def _follow_flags(self) -> None:
        home, job = self._home, self._job
        action = control.required_action(home, job)
        if action == "end" or control.is_ending(home, job):
            control.end(home, [job])
        elif action == "freeze":
            if not (self._frozen and all(map(_is_stopped, self._frozen))):
                self._freeze()
        elif action is None and self._is_frozen() and control.thaws_unasked(home, job):
            self._frozen = []
            with flag_writer.flags_lock(home):
                control.thaw(home, [job])

    def _freeze(self) -> None:
        members = trees.ProcessTable().members([self._job])
        if not all(info.stopped for info in members):
            control.enforce(self._home, [self._job])
            members = trees.ProcessTable().members([self._job])
        self._frozen = [info.process for info in members]

    def _is_frozen(self) -> bool:
        marked = registry.marked_at(self._home, self._job, "frozen")
        return bool(marked) or any(map(_is_stopped, self._frozen))


def _deregister(home: Home, job: Job) -> None:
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
            control.enforce(home, [job])
    left = tuple(info.process for info in trees.ProcessTable().members([job]))
    if left:
        registry.enter(home, job._replace(roots=left, run_unrecorded=False))
    else:
        registry.leave(home, job)


def _identify(pid: int) -> Process:
    if process := processes.identify(pid):
        return process
    raise OSError(f"Cannot look at process {pid}, so it could not be frozen. Is /proc mounted?")


def _is_stopped(process: Process) -> bool:
    info = processes.look(process.pid)
    return info is not None and info.process == process and info.stopped


def _shares_our_group(pid: int) -> bool:
    info = processes.look(pid)
    return info is None or info.group == os.getpgrp()
