"""Read systemd's services, with the timers that start them."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from killgate.audit import disk, unit_file
from killgate.audit.model import EXPENDABLE, SYSTEM, UNKNOWN, Job, Place, Source, Step
from killgate.audit.unit_file import Setting
from killgate.audit.unit_folders import Units, instance_of, template_of
from killgate.core.errors import KillgateError

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_STARTING = ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost")
_OUTPUTS = ("StandardOutput", "StandardError")
_TRIGGERS = re.compile(r"On(Calendar|\w+Sec)|Path\w+|DirectoryNotEmpty")


def read(source: Source) -> Iterator[Job]:
    if source.path.startswith("/") and not os.path.isdir(source.path):
        raise KillgateError(f"{source.path} is not a folder. Name the folder that holds the units.")
    units = Units(source)
    names = units.written | units.enabled
    schedules: dict[str, list[str]] = {name: [] for name in units.written if _is_service(name)}
    schedules |= {n: [] for n in names if _is_service(n) and template_of(n) in units.written}
    for trigger in _instances({name for name in names if name.endswith((".timer", ".path"))}):
        if units.path(trigger) is None or units.is_masked(trigger):
            continue
        try:
            service, when = _started_by(units, trigger)
        except KillgateError as error:
            yield Job(source, trigger, Place(units.path(trigger) or trigger), unreadable=str(error))
            continue
        schedules.setdefault(service, []).extend(when)
        if units.path(service) is None:
            del schedules[service]
            why = f"It starts {service}, which is not among these units."
            yield Job(source, trigger, Place(units.path(trigger) or trigger), unreadable=why)
    for unit in _instances(set(schedules)):
        if not units.is_masked(unit):
            try:
                yield _job(source, units, unit, ", ".join(schedules[unit]))
            except KillgateError as error:
                place = Place(units.path(unit) or unit)
                yield Job(source, unit.removesuffix(".service"), place, unreadable=str(error))


def _is_service(unit: str) -> bool:
    return unit.endswith(".service")


def _instances(names: set[str]) -> list[str]:
    """A template stands for itself only while it has no instance."""
    return sorted(names - {template_of(name) for name in names if instance_of(name)})


def _started_by(units: Units, trigger: str) -> tuple[str, list[str]]:
    own = [setting for setting in units.settings(trigger) if setting.section in ("Timer", "Path")]
    named = [setting.value for setting in own if setting.key == "Unit"]
    service = named[-1] if named else f"{trigger.rpartition('.')[0]}.service"
    when = [f"{s.key}={s.value}" for s in own if _TRIGGERS.fullmatch(s.key)]
    return unit_file.specified(service, _specifiers(trigger, {})).replace(UNKNOWN, ""), when


def _job(source: Source, units: Units, unit: str, schedule: str) -> Job:
    settings = units.settings(unit)
    service = [setting for setting in settings if setting.section == "Service"]
    last = {setting.key: setting.value for setting in service}
    system = source.path == SYSTEM or source.path.endswith("/systemd/system")
    manager = disk.login("root" if system else None, _PATH)
    specifiers = _specifiers(unit, manager)
    user = last.get("User", "root" if system else None)
    environment = disk.login(user, _PATH) | _environment(service, specifiers)
    for name in (n for s in service if s.key == "UnsetEnvironment" for n in s.value.split()):
        environment.pop(name, None)
    # A oneshot is stopped as soon as it has run, so its ExecStop= is part of every run.
    brief = last.get("Type") == "oneshot" and not is_on(last.get("RemainAfterExit", "no"))
    keys = (*_STARTING, *["ExecStop"] * brief, "ExecStopPost")
    lines = [setting for key in keys for setting in service if setting.key == key]
    steps = tuple(step for line in lines for step in _steps(line, specifiers, environment))
    main = [step for step in steps if step.setting == "ExecStart"]
    if not main:
        raise KillgateError(f"{unit} has no ExecStart= in a [Service] section.")
    folder = last.get("WorkingDirectory", "/" if system else "~").removeprefix("-")
    passing = (s.value.split() for s in service if s.key == "SuccessExitStatus")
    if units.path(unit.removesuffix("service") + "socket"):
        last.setdefault("Sockets", "its own")
    return Job(
        source,
        unit.removesuffix(".service"),
        main[0].place,
        command=" ; ".join(step.raw for step in main),
        schedule=schedule or "service",
        steps=steps,
        environment=environment,
        folder=environment["HOME"] if folder == "~" else unit_file.specified(folder, specifiers),
        user=user,
        restarts=last.get("Restart") in ("always", "on-success"),
        absent=tuple(_conditions(settings, specifiers)),
        overwrites=next((key for key in _OUTPUTS if _overwrites(last.get(key, ""))), ""),
        passing=frozenset(code for codes in passing for code in codes),
        settings={**last, "drop-ins": "\n".join(units.drop_ins(unit))},
    )


def is_on(value: str) -> bool:
    return value.lower() not in ("no", "false", "off", "0")


def _overwrites(output: str) -> bool:
    how, _, path = output.partition(":")
    return how in ("file", "truncate") and not EXPENDABLE.search(path)


def _steps(
    line: Setting, specifiers: Mapping[str, str], environment: Mapping[str, str]
) -> Iterator[Step]:
    for is_separator, group in groupby(unit_file.raw_words(line), ";".__eq__):
        if is_separator:
            continue
        first, *rest = group
        quote = first[0] if first[0] in "\"'" else ""
        program = first.removeprefix(quote).lstrip("-@:+!|")
        prefix = first[len(quote) : len(first) - len(program)]
        raw = [quote + program, *rest]
        words = [unit_file.specified(unit_file.unquoted(word), specifiers) for word in raw]
        argv = words[:1]
        for word in words[2 if "@" in prefix else 1 :]:
            argv += [word] if ":" in prefix else unit_file.expanded(word, environment)
        if "|" in prefix:
            argv = ["/bin/sh", "-c", " ".join(argv)]
        yield Step(tuple(argv), line.place, line.key, prefix, " ".join(raw))


def _conditions(
    settings: list[Setting], specifiers: Mapping[str, str]
) -> Iterator[tuple[str, Place]]:
    """systemd ignores a path that is not absolute, and a `|` condition is only one of several."""
    for section, key, value, place in settings:
        if section == "Unit" and key in ("ConditionPathExists", "AssertPathExists"):
            path = unit_file.specified(value[1:].strip(), specifiers)
            if value.startswith("!") and path.startswith("/"):
                yield path, place


def _environment(service: list[Setting], specifiers: Mapping[str, str]) -> dict[str, str]:
    words = [w for s in service if s.key == "Environment" for w in unit_file.raw_words(s)]
    pairs = [unit_file.specified(unit_file.unquoted(word), specifiers) for word in words]
    for setting in service:
        if setting.key == "EnvironmentFile":
            path = unit_file.specified(setting.value.removeprefix("-"), specifiers)
            if UNKNOWN not in path and not os.path.lexists(path):
                continue
            try:
                lines = unit_file.parse(disk.text(path.replace(UNKNOWN, "?")), path)
                pairs += [f"{line.key}={unit_file.unquoted(line.value)}" for line in lines]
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
        "I": unit_file.unquoted(instance.replace("-", "/")),
        "h": manager.get("HOME", UNKNOWN),
        "u": manager.get("USER", UNKNOWN),
    }
