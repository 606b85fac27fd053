"""Patches for launchd and pm2, which the operator applies and loads by hand."""

import json
import re
from xml.sax.saxutils import escape

from killgate.audit import disk, edits, secrecy
from killgate.audit.edits import Adoptee, CannotAdoptError, Edit
from killgate.audit.model import UNKNOWN

_ARGUMENTS = re.compile(
    rb"^[ \t]*<key>ProgramArguments</key>\s*(?:<!--.*\s*)*?([ \t]*)<array>\s*?\n", re.M
)


def vet(adoptee: Adoptee) -> None:
    job = adoptee.finding.job
    if job.settings.get("mode", "").startswith("cluster"):
        raise CannotAdoptError(
            "pm2's cluster mode cannot run a wrapper. Have it ask `killgate reader js` as it works."
        )
    if UNKNOWN in "".join(job.steps[0].argv):
        raise CannotAdoptError("Its command is computed. Run `pm2 save`, and adopt dump.pm2.")


def launchd(adoptee: Adoptee) -> Edit:
    job = adoptee.finding.job
    file, raw = job.place.file, disk.content(job.place.file)
    found = None if "Program" in job.settings else _ARGUMENTS.search(raw)
    if found:
        indent = found[0].rpartition(b"<array>")[0].rpartition(b"\n")[2].decode() + "\t"
        number = raw.count(b"\n", 0, found.end()) + 1
        shown = edits.diff(file, [(number, [], _strings(adoptee.guard, indent))])
    else:
        argv = [*adoptee.guard, *secrecy.hidden_words(list(job.steps[0].argv), job)]
        shown = [f"In {file}, remove any Program key, and set:", "  <key>ProgramArguments</key>"]
        shown += ["  <array>", *_strings(argv, "    "), "  </array>"]
    notes = ["Then `launchctl unload` the file, and `launchctl load` it again."]
    if job.restarts:
        notes.append("If it starts during a pause, launchd retries every 10s until you resume.")
    return Edit(job.source, file, [adoptee.finding.name], shown, notes=tuple(notes))


def pm2(adoptee: Adoptee) -> Edit:
    job = adoptee.finding.job
    program, *words = [*adoptee.guard, *secrecy.hidden_words(list(job.steps[0].argv), job)]
    fields: dict[str, object] = {"script": program, "args": words, "interpreter": "none"}
    if " " in program:  # pm2 would hand it to a shell
        fields |= {"script": "/usr/bin/env", "args": [program, *words]}
    where = f"In {job.place}"
    if job.settings["saved"]:
        where, fields["cwd"] = "In its ecosystem file (pm2 overwrites dump.pm2)", job.folder
    notes = ["Then `pm2 delete` it, `pm2 start` that file, and `pm2 save`."]
    if job.restarts and job.settings["restart_delay"] in ("", "0"):
        fields["restart_delay"] = 10_000
        notes.append("Without the delay, pm2 would give up on it during a pause.")
    shown = [f"{where}, drop any node_args of {adoptee.finding.name}, and set:"]
    shown += [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in fields.items()]
    return Edit(job.source, job.place.file, [adoptee.finding.name], shown, notes=tuple(notes))


def _strings(words: list[str], indent: str) -> list[str]:
    return [f"{indent}<string>{escape(word)}</string>" for word in words]
