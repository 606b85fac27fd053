"""Reads systemd's services, with the timers and path units that start them."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from killgate.audit import disk
from killgate.audit.model import (
    SYSTEM,
    UNKNOWN,
    JobSource,
    JobStep,
    Place,
    ScheduledJob,
    is_expendable,
)
from killgate.audit.schedulers import systemd_units
from killgate.audit.schedulers.systemd_units import (
    UnitFolders,
    UnitSetting,
    instance_of,
    template_of,
)
from killgate.core.errors import KillgateError
from killgate.lever.coverage import Schedule

DROP_IN_ENDING = "killgate.conf"  # of the names of those that `adopt` writes
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_STARTING = ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost")
_OUTPUTS = ("StandardOutput", "StandardError")
_TRIGGERS = re.compile(r"On(Calendar|\w+Sec)|Path\w+|DirectoryNotEmpty")
_SECONDS = {  # in each unit of a time span
    **dict.fromkeys(("us", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("", "s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
    **dict.fromkeys(("M", "month", "months"), 2_629_800),
    **dict.fromkeys(("y", "year", "years"), 31_557_600),
}


def read(source: JobSource) -> Iterator[ScheduledJob]:
    """The services that the operator wrote, and any others that their timers start."""
    if source.path.startswith("/") and not os.path.isdir(source.path):
        raise KillgateError(f"{source.path} is not a folder. Name the folder that holds the units.")
    units = UnitFolders(source)

    def unreadable(unit: str, why: str) -> ScheduledJob:
        name, place = unit.removesuffix(".service"), Place(units.path(unit) or unit)
        return ScheduledJob(source=source, name=name, place=place, unreadable=why)

    names = units.written | units.enabled
    own = (name for name in names if name in units.written or template_of(name) in units.written)
    triggers: dict[str, list[str]] = {name: [] for name in own if name.endswith(".service")}
    for trigger in _instances({name for name in names if name.endswith((".timer", ".path"))}):
        if units.path(trigger) is None or units.is_masked(trigger):
            continue
        try:
            service = _started_by(units, trigger)
        except KillgateError as error:
            yield unreadable(trigger, str(error))
            continue
        if units.path(service):
            triggers.setdefault(service, []).append(trigger)
        else:
            yield unreadable(trigger, f"It starts {service}, which is not among these units.")
    for unit in _instances(set(triggers)):
        if not units.is_masked(unit):
            try:
                yield _service(source, units, unit, triggers[unit])
            except KillgateError as error:
                yield unreadable(unit, str(error))


def is_system(source: JobSource) -> bool:
    """Whether the units belong to the machine's own systemd, and not to a user's."""
    return source.path == SYSTEM or source.path.endswith("/systemd/system")


def is_on(value: str) -> bool:
    """Whether a setting's value is anything but a spelling of no."""
    return value.lower() not in ("no", "false", "off", "0")


def _instances(names: set[str]) -> list[str]:
    """A template stands for itself only while it has no instance."""
    return sorted(names - {template_of(name) for name in names if instance_of(name)})


def _started_by(units: UnitFolders, trigger: str) -> str:
    named = [
        setting.value for setting in _trigger_settings(units, trigger) if setting.key == "Unit"
    ]
    service = named[-1] if named else f"{trigger.rpartition('.')[0]}.service"
    return systemd_units.specified(service, _specifiers(trigger, {})).replace(UNKNOWN, "")


def _trigger_settings(units: UnitFolders, trigger: str) -> list[UnitSetting]:
    return [setting for setting in units.settings(trigger) if setting.section in ("Timer", "Path")]


def _service(source: JobSource, units: UnitFolders, unit: str, triggers: list[str]) -> ScheduledJob:
    """The service's job, and what it was before `adopt` wrote a drop-in for it."""
    drop_ins = units.drop_ins(unit)
    job = _job(source, units, unit, triggers, drop_ins)
    ours = next((path for path in reversed(drop_ins) if path.endswith(DROP_IN_ENDING)), None)
    if ours is None:
        return job
    original = _job(source, units, unit, triggers, [path for path in drop_ins if path != ours])
    return replace(job, before_adoption=original, stale_setting=_stale(job, original, ours))


def _stale(job: ScheduledJob, original: ScheduledJob, drop_in: str) -> str:
    """The first setting whose commands in the drop-in are no longer those of the unit."""
    copies = (step for step in job.steps if step.place.file == drop_in)
    for setting, steps in groupby(copies, _setting_of):
        copied = [(step.prefix, step.raw) for step in steps]
        wanted = [step for step in original.steps if step.setting == setting]
        if len(copied) != len(wanted):
            return setting
        for (prefix, raw), step in zip(copied, wanted, strict=True):
            if prefix != step.prefix or step.raw not in (raw, raw.partition(" -- ")[2]):
                return setting
    return ""


def _setting_of(step: JobStep) -> str:
    return step.setting


def _schedules(timer: list[UnitSetting], specifiers: Mapping[str, str]) -> Iterator[Schedule]:
    last = {setting.key: setting.value for setting in timer}
    delays = ("AccuracySec", "1min"), ("RandomizedDelaySec", ""), ("RandomizedOffsetSec", "")
    slack = sum(_seconds(last.get(key, default)) for key, default in delays)
    for setting in timer:
        value = systemd_units.specified(setting.value, specifiers)
        if setting.key == "OnCalendar":
            calendar, _, zone = value.rpartition(" ")
            if not (calendar and re.fullmatch(r"[A-Z][A-Za-z][\w/+-]*", zone)):
                calendar, zone = value, ""
            yield Schedule("calendar", calendar, zone=zone, slack=slack)
        elif setting.key in ("OnUnitActiveSec", "OnUnitInactiveSec") and _seconds(value):
            from_end = setting.key == "OnUnitInactiveSec"
            yield Schedule("interval", f"{_seconds(value):.12g}", slack=slack, from_end=from_end)


def _seconds(span: str) -> float:
    """The length of a time span such as `1h 30min`."""
    parts = re.findall(r"([0-9]+(?:\.[0-9]+)?)\s*([A-Za-z]*)", span)
    return sum(float(number) * _SECONDS.get(unit, 0) for number, unit in parts)


def _job(
    source: JobSource, units: UnitFolders, unit: str, triggers: list[str], drop_ins: list[str]
) -> ScheduledJob:
    settings = units.settings(unit, drop_ins)
    service = [setting for setting in settings if setting.section == "Service"]
    last = {setting.key: setting.value for setting in service}
    manager = "root" if is_system(source) else None
    specifiers = _specifiers(unit, disk.login(manager, _PATH))
    user = last.get("User", manager)
    environment = disk.login(user, _PATH) | _environment(service, specifiers)
    for name in _listed(service, "UnsetEnvironment"):
        environment.pop(name, None)
    # A oneshot is stopped as soon as it has run, so its ExecStop= is part of every run.
    is_oneshot = last.get("Type") == "oneshot"
    stops = ["ExecStop"] if is_oneshot and not is_on(last.get("RemainAfterExit", "no")) else []
    lines = [s for key in (*_STARTING, *stops, "ExecStopPost") for s in service if s.key == key]
    steps = tuple(step for line in lines for step in _steps(line, specifiers, environment))
    main = [step for step in steps if step.setting == "ExecStart"]
    if not main:
        raise KillgateError(f"{unit} has no ExecStart= in a [Service] section.")
    if units.path(unit.removesuffix("service") + "socket"):
        last.setdefault("Sockets", "its own")
    folder = last.get("WorkingDirectory", "/" if manager else "~").removeprefix("-")
    when, schedules = _timing(source, units, triggers)
    restart = last.get("Restart", "no")
    restarts = restart in ("always", "on-success")
    starts_at_boot = any(setting.key in ("WantedBy", "RequiredBy") for setting in settings)
    stays_up = not is_oneshot and (starts_at_boot or last.get("Type", "simple") != "simple")
    return ScheduledJob(
        source=source,
        name=unit.removesuffix(".service"),
        place=main[0].place,
        command=" ; ".join(step.raw for step in main),
        steps=steps,
        environment=environment,
        folder=environment["HOME"]
        if folder == "~"
        else systemd_units.specified(folder, specifiers),
        user=user,
        settings=last,
        schedule=when or "service",
        schedules=schedules,
        is_daemon=restarts or (not when and (restart != "no" or stays_up)),
        restarts=restarts,
        restarts_on_failure=restart != "no",
        success_codes=frozenset(_listed(service, "SuccessExitStatus")),
        blocking_files=tuple(_conditions(settings, specifiers)),
        conditions=tuple(s.value for s in settings if s.key.startswith("Condition") and s.value),
        overwrites=next((key for key in _OUTPUTS if _overwrites(last.get(key, ""))), ""),
        drop_ins=tuple(units.drop_ins(unit)),
    )


def _timing(
    source: JobSource, units: UnitFolders, triggers: list[str]
) -> tuple[str, tuple[Schedule, ...]]:
    """What starts a service: in the units' own words, and as schedules."""
    words: list[str] = []
    schedules: list[Schedule] = []
    for trigger in triggers:
        settings = _trigger_settings(units, trigger)
        words += [f"{s.key}={s.value}" for s in settings if _TRIGGERS.fullmatch(s.key)]
        # A named folder may be a copy with no links in it, so all its timers count as enabled.
        if trigger in units.enabled or source.path.startswith("/"):
            schedules += _schedules(settings, _specifiers(trigger, {}))
    return ", ".join(words), tuple(schedules)


def _listed(settings: list[UnitSetting], key: str) -> list[str]:
    return [word for setting in settings if setting.key == key for word in setting.value.split()]


def _overwrites(output: str) -> bool:
    how, _, path = output.partition(":")
    return how in ("file", "truncate") and not is_expendable(path)


def _steps(
    line: UnitSetting, specifiers: Mapping[str, str], environment: Mapping[str, str]
) -> Iterator[JobStep]:
    for is_separator, group in groupby(systemd_units.raw_words(line), ";".__eq__):
        if is_separator:
            continue
        first, *rest = group
        quote = first[0] if first[0] in "\"'" else ""
        program = first.removeprefix(quote).lstrip("-@:+!|")
        prefix = first[len(quote) : len(first) - len(program)]
        raw = [quote + program, *rest]
        words = [systemd_units.specified(systemd_units.unquoted(word), specifiers) for word in raw]
        argv = words[:1]
        for word in words[2 if "@" in prefix else 1 :]:
            argv += [word] if ":" in prefix else systemd_units.expanded(word, environment)
        if "|" in prefix:
            argv = ["/bin/sh", "-c", " ".join(argv)]
        yield JobStep(tuple(argv), line.place, line.key, prefix, " ".join(raw))


def _conditions(
    settings: list[UnitSetting], specifiers: Mapping[str, str]
) -> Iterator[tuple[str, Place]]:
    """systemd ignores a path that is not absolute, and a `|` condition is only one of several."""
    for section, key, value, place in settings:
        if section == "Unit" and key in ("ConditionPathExists", "AssertPathExists"):
            path = systemd_units.specified(value[1:].strip(), specifiers)
            if value.startswith("!") and path.startswith("/"):
                yield path, place


def _environment(service: list[UnitSetting], specifiers: Mapping[str, str]) -> dict[str, str]:
    words = [w for s in service if s.key == "Environment" for w in systemd_units.raw_words(s)]
    pairs = [systemd_units.specified(systemd_units.unquoted(word), specifiers) for word in words]
    for setting in service:
        if setting.key == "EnvironmentFile":
            path = systemd_units.specified(setting.value.removeprefix("-"), specifiers)
            if UNKNOWN not in path and not os.path.lexists(path):
                continue
            try:
                lines = systemd_units.parse(disk.text(path.replace(UNKNOWN, "?")), path)
                pairs += [f"{line.key}={systemd_units.unquoted(line.value)}" for line in lines]
            except KillgateError:  # so it may name any home
                pairs.append(f"KILLGATE_HOME={UNKNOWN}")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs) if name}


def _specifiers(unit: str, manager: Mapping[str, str]) -> dict[str, str]:
    stem, instance = unit.rpartition(".")[0], instance_of(unit) or UNKNOWN
    return {
        "%": "%",
        "n": unit,
        "N": stem,
        "p": stem.partition("@")[0],
        "i": instance,
        "I": systemd_units.unquoted(instance.replace("-", "/")),
        "h": manager.get("HOME", UNKNOWN),
        "u": manager.get("USER", UNKNOWN),
    }
