"""Pause and resume. Neither needs the ledger: each leaves its record in the spool."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted, one_line, span
from killgate.lever import (
    control,
    flag_writer,
    flags,
    job_status,
    mirrors,
    registry,
    secrets,
    spool,
    unwrapped,
)
from killgate.lever.flags import Hold
from killgate.lever.job_status import JobStatus
from killgate.lever.mirrors import Mirror
from killgate.lever.registry import RunningJob

Choice = Literal["thaw", "end"]
_NOT_KEPT = "The flag is set, but the disk would not take this hold or its reason."


class Paused(NamedTuple):
    """What a pause did, apart from setting the flag."""

    ended: list[RunningJob]
    mirrors: list[Mirror]
    faults: list[str]  # what went wrong after the flag was set
    finishing: Sequence[RunningJob] = ()  # left to finish what is in flight, and then frozen


class Preview(NamedTuple):
    """What a resume would do."""

    lifted: list[Hold]
    staying: list[Hold]  # on any flag
    frozen: list[JobStatus]  # the frozen jobs that it would release
    needs_choice: bool  # between thawing and ending them


class Resumed(NamedTuple):
    """What a resume did."""

    lifted: list[Hold]
    staying: list[Hold]  # on any flag
    thawed: list[JobStatus]
    ended: list[JobStatus]
    mirrors: list[Mirror]
    skipped: dict[str, int]  # how many runs each routine missed; the engine fills this in
    unrecorded: str | None = None  # why it is not yet on the ledger; the engine fills this in


def pause(
    home: Home, hold: Hold, *, end: bool = False, at_once: bool = False, by_script: bool = False
) -> Paused:
    """Add a hold, and stop the jobs under it. Anyone may pause.

    With `end`, the jobs are ended instead of frozen. With `at_once`, none is left finishing. A
    pause `by_script` is announced to the operator. It raises only if the flag could not be set.
    """
    home.require()
    hold = hold._replace(why=secrets.masker(home)(hold.why))
    faults, ended, finishing = [], [], []
    with registry.handling(home):
        with flag_writer.flags_lock(home):
            listed = flag_writer.add(home, hold)
            how = {"end": end, "at_once": at_once, "by_script": by_script}
            spooled = spool.put_hold(home, "pause", hold, **how)
            if not (listed or spooled):
                faults.append(_NOT_KEPT)
            mirrored = mirrors.sync(home)
        try:
            jobs = [job for job in registry.running(home) if hold.scope in job.flags]
            if end:
                ended = control.end(home, [job for job in jobs if not job.exempt])
            else:
                ended = control.enforce(home, jobs, at_once=at_once)
                finishing = control.finishing(home, jobs)
            _sweep(home)
        except OSError as error:
            faults.append(f"Running jobs could not be reached: {error}")
    return Paused(ended, mirrored, faults, finishing)


def freeze_in_background(home: Home, finishing: Sequence[RunningJob]) -> Callable[[], None]:
    """Freeze each finishing job in its turn, as its wrapper does if that lives.

    Returns at once, with a function that waits until none is left.
    """
    if not finishing:
        return lambda: None
    import threading

    def freeze() -> None:
        with suppress(OSError):
            control.await_frozen(home, finishing)

    thread = threading.Thread(target=freeze, daemon=True)
    thread.start()
    return thread.join


def preview(
    home: Home,
    scope: str,
    *,
    seen: Collection[str] | None = None,
    revive: str | None = None,
    elsewhere: Sequence[Hold] = (),
) -> Preview:
    """Return what `resume` would do with the same arguments, and change nothing."""
    home.flag(scope)  # refuses a name that is no scope
    every = (*_spooled_holds(home, scope), *elsewhere, *flags.all_holds(home))
    known = {(hold.scope, hold.id): hold for hold in every}.values()
    own = [hold for hold in known if hold.scope == scope]
    chosen = [hold for hold in own if seen is None or hold.id in seen]
    if any(hold.by_hand for hold in chosen):  # each `touch` gave the same flag another id
        chosen = [hold for hold in own if hold.by_hand or hold in chosen]
    revives = bool(revive and revive.strip())
    lifted = [hold for hold in chosen if revives or hold.kind != "kill"]
    staying = [hold for hold in known if hold not in lifted]
    held = {hold.scope for hold in staying}
    frozen = [
        status
        for status in job_status.all_statuses(home)
        if status.frozen_since is not None or registry.marked_at(home, status.job, "frozen")
        if scope in status.job.flags and held.isdisjoint(status.job.flags)
    ]
    needs_choice = _longest_freeze(home, frozen) >= control.LONG_FREEZE
    return Preview(lifted=lifted, staying=staying, frozen=frozen, needs_choice=needs_choice)


def resume(
    home: Home,
    scope: str,
    *,
    seen: Collection[str] | None = None,
    revive: str | None = None,
    elsewhere: Sequence[Hold] = (),
    choice: Choice | None = None,
) -> Resumed:
    """Lift the holds on one flag: those with the ids in `seen`, else all that are there now.

    A kill is lifted only with a reason to `revive`. `elsewhere` are holds that the ledger has and
    the flag may lack. The jobs that it lets go are thawed, unless the `choice` is to end them.
    """
    plan = preview(home, scope, seen=seen, revive=revive, elsewhere=elsewhere)
    if plan.needs_choice and choice is None:
        names = one_line(", ".join(status.job.name for status in plan.frozen))
        raise KillgateError(
            f"{counted(len(plan.frozen), 'job')} would go on after up to "
            f"{span(_longest_freeze(home, plan.frozen))} frozen: {names}.\n"
            "Add --thaw to let that happen, or --end to end them instead."
        )
    jobs = [status.job for status in plan.frozen]
    ended = control.end(home, jobs if choice == "end" else control.past_hook_timeout(home, jobs))
    with registry.handling(home), flag_writer.flags_lock(home, timeout=5.0) as held:
        if not held:
            raise KillgateError("Another process is changing the flags. Try again.")
        _lift(home, scope, plan.lifted, revive or "")
        mirrored = mirrors.sync(home)
        # Jobs that were frozen after the preview are thawed too.
        late = [job for job in _marked_frozen(home) if control.thaws_unasked(home, job)]
        thawed = control.thaw(home, {*jobs, *late}.difference(ended))
        _end_allowances(home)
    staying = flags.all_holds(home)
    return Resumed(
        lifted=plan.lifted,
        staying=staying + [hold for hold in plan.staying if hold not in staying],
        thawed=[status for status in plan.frozen if status.job in thawed],
        ended=[status for status in plan.frozen if status.job in ended],
        mirrors=mirrored,
        skipped={},
    )


def follow(home: Home, *, restore: Sequence[Hold] = (), drop: Sequence[Hold] = ()) -> None:
    """Make the flags follow what the ledger already records, and the mirrors follow the flags.

    The caller holds the ledger's lock and `flags_lock`. Jobs are left to their wrappers, if
    they have one.
    """
    for hold in restore:
        flag_writer.add(home, hold)
    for hold in drop:
        flag_writer.remove(home, hold.scope, {hold.id})
    mirrors.sync(home)
    with suppress(OSError):
        orphans = [job for job in registry.running(home) if not job.wrapper.is_alive()]
        control.freeze(home, orphans)
        frozen = [job for job in orphans if registry.marked_at(home, job, "frozen")]
        control.thaw(home, [job for job in frozen if control.thaws_unasked(home, job)])
        _sweep(home)


def _sweep(home: Home) -> None:
    registry.sweep(home)
    unwrapped.sweep(home)


def _end_allowances(home: Home) -> None:
    """Give each job that is no longer paused a fresh grace period at the next pause."""
    for job in registry.running(home):
        if control.required_action(home, job) is None:
            registry.unmark(home, job, "finishing")


def _spooled_holds(home: Home, scope: str) -> list[Hold]:
    """Return the holds that wait in the spool. Once recorded, they would set the flag again."""
    lifted = {hold.id for hold in spool.holds(home, "resume")}
    paused = spool.holds(home, "pause")
    return [hold for hold in paused if hold.scope == scope and hold.id not in lifted]


def _lift(home: Home, scope: str, holds: list[Hold], reason: str) -> None:
    """Spool a resume for each hold, then take the holds off the flag.

    In the other order, the watch could take this for a flag that was deleted, and set it again.
    """
    if not holds:
        return
    reason = secrets.masker(home)(reason)
    spooled = [spool.put_hold(home, "resume", hold, reason=reason) for hold in holds]
    try:
        if not all(spooled):
            raise KillgateError(
                f"Nothing can be written in {home.spool}, and without its record a resume would "
                "be undone. Free some space or mend that folder, then try again."
            )
        flag_writer.remove(home, scope, {hold.id for hold in holds})
    except (KillgateError, OSError):
        for name in filter(None, spooled):  # or a resume that failed would take effect later
            spool.discard(home, name)
        raise


def _marked_frozen(home: Home) -> list[RunningJob]:
    return [job for job in registry.running(home) if registry.marked_at(home, job, "frozen")]


def _longest_freeze(home: Home, frozen: list[JobStatus]) -> float:
    """Return the seconds for which the longest frozen of these jobs has been frozen."""
    starts = (
        status.frozen_since or registry.marked_at(home, status.job, "frozen") for status in frozen
    )
    return max((abs(time.time() - start) for start in starts if start), default=0.0)
