"""Patches for launchd and pm2, which the operator applies and loads by hand."""

import json
import re
from xml.sax.saxutils import escape

from killgate.audit import disk, masking
from killgate.audit.adopt import edits
from killgate.audit.adopt.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.model import UNKNOWN, ScheduledJob

_ARGUMENTS = re.compile(
    rb"^[ \t]*<key>ProgramArguments</key>\s*(?:<!--.*\s*)*?([ \t]*)<array>\s*?\n", re.M
)


def for_launchd(adoptee: Adoptee) -> Edit:
    """A diff that puts the guard before the plist's arguments, or else the new arguments."""
    job, retry_code = adoptee.job, adoptee.retry_code()
    guard = adoptee.guard(["--skip-code", retry_code] if retry_code else [])
    file, raw = job.place.file, disk.content(job.place.file)
    found = None if "Program" in job.settings else _ARGUMENTS.search(raw)
    if found:
        indent = found[0].rpartition(b"<array>")[0].rpartition(b"\n")[2].decode() + "\t"
        number = raw.count(b"\n", 0, found.end()) + 1
        shown = edits.diff(file, [(number, [], _strings(guard, indent))])
    else:
        shown = [f"In {file}, remove any Program key, and set:", "  <key>ProgramArguments</key>"]
        shown += ["  <array>", *_strings([*guard, *_masked_argv(job)], "    "), "  </array>"]
    notes = ["Then `launchctl unload` the file, and `launchctl load` it again."]
    if job.restarts or retry_code:
        notes.append("If it starts during a pause, launchd retries every 10s until you resume.")
    return Edit(job.source, file, names=[adoptee.name], shown=shown, notes=tuple(notes))


def for_pm2(adoptee: Adoptee) -> Edit:
    """The settings that have pm2 start the app inside a guard."""
    job, retry_code = adoptee.job, adoptee.retry_code()
    _refuse_if_a_wrapper_breaks(job)
    options = ["--skip-code", retry_code] if retry_code else []
    program, *words = [*adoptee.guard(options), *_masked_argv(job)]
    fields: dict[str, object] = {"script": program, "args": words, "interpreter": "none"}
    if " " in program:  # pm2 would hand it to a shell
        fields |= {"script": "/usr/bin/env", "args": [program, *words]}
    where = f"In {job.place}"
    if job.settings["pm_exec_path"]:  # only a dump has that
        where, fields["cwd"] = "In its ecosystem file (pm2 overwrites dump.pm2)", job.folder
    notes = ["Then `pm2 delete` it, `pm2 start` that file, and `pm2 save`."]
    if (job.restarts or retry_code) and job.settings["restart_delay"] in ("", "0"):
        fields["restart_delay"] = 10_000
        notes.append("Without the delay, pm2 would give up on it during a pause.")
    shown = [f"{where}, drop any node_args of {adoptee.name}, and set:"]
    shown += [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in fields.items()]
    return Edit(job.source, job.place.file, names=[adoptee.name], shown=shown, notes=tuple(notes))


def _refuse_if_a_wrapper_breaks(job: ScheduledJob) -> None:
    use_a_reader = "Have it ask `killgate reader js` as it works."
    if job.settings["exec_mode"].startswith("cluster"):
        raise CannotAdoptError(f"pm2's cluster mode cannot run a wrapper. {use_a_reader}")
    if job.settings["max_memory_restart"]:
        raise CannotAdoptError(
            f"Its max_memory_restart would never fire, as pm2 would measure the wrapper. "
            f"{use_a_reader}"
        )
    if UNKNOWN in "".join(job.steps[0].argv):
        raise CannotAdoptError("Its command is computed. Run `pm2 save`, and adopt dump.pm2.")


def _masked_argv(job: ScheduledJob) -> list[str]:
    return masking.masked_words(list(job.steps[0].argv), job)


def _strings(words: list[str], indent: str) -> list[str]:
    return [f"{indent}<string>{escape(word)}</string>" for word in words]
