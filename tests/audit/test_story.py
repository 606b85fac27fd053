"""Eleven jobs that a pause misses, a backup, and a fleet that reads only its own flag."""

import shutil
import sys
from pathlib import Path

import pytest

from support.schedules import filled, findings, run_job, script, table

SH, PY, JS = "#!/bin/sh\n", f"#!{sys.executable}\n", f"#!{shutil.which('node')}\n"
IN_SH, IN_PY = "touch <ran>\n", "open('<ran>', 'w')\n"
IN_JS = "require('fs').writeFileSync('<ran>', '')\n"
CHECK = "<kg> check || exit 0\n"
# By name: the fault, the script, and the cron line that starts it.
JOBS = {
    "digest": ("unguarded", SH + IN_SH, "<job>"),
    "scraper": ("unguarded", PY + IN_PY, "cd <here> && <job> >> scraper.log 2>&1"),
    "replies": ("unguarded", JS + IN_JS, r"<job> --day $(date +\%F) | cat"),
    "promised": ("unguarded", SH + IN_SH, "<job> # killgate run promised"),
    "deaf": ("unguarded", SH + "<kg> check\n" + IN_SH, "<job>"),
    "scoped": ("wrong_flag", SH + "[ -e <home>/PAUSED.fleet ] && exit 0\n" + IN_SH, "<job>"),
    "legacy": (
        "wrong_flag",
        JS + "if (require('fs').existsSync('<here>/old/PAUSED')) process.exit(0)\n" + IN_JS,
        "<job>",
    ),
    "eager": ("late_check", SH + IN_SH + CHECK, "<job>"),
    "hasty": (
        "late_check",
        PY + "import killgate\n" + IN_PY + "killgate.exit_if_paused('hasty')\n",
        "<job>",
    ),
    "half": ("partial", SH + IN_SH, "<kg> run half -- true && <job>"),
    "opaque": ("unknown", SH + "# asks killgate?\n$(echo touch) <ran>\n", "<job>"),
    "backup": ("unguarded", SH + IN_SH, "<job>"),
    "fleet": ("wrong_flag", SH + "[ -e <here>/fleet/paused ] && exit 0\n" + IN_SH, "<job>"),
}
POLICY = """
[routines.backup]
command = ["<here>/jobs/backup"]
exempt = "an incident needs a recovery point"
[mirrors]
fleet = ["<here>/fleet/paused"]
"""


def one_cron_minute(kg, lines):
    shutil.rmtree("ran", ignore_errors=True)
    Path("ran").mkdir()
    for finding in findings(kg, "crontab", lines):
        run_job(finding.job)
    return {path.name for path in Path("ran").iterdir()}


def build(kg):
    commands = []
    for name, (_, code, line) in JOBS.items():
        job = script(f"jobs/{name}", filled(kg, code.replace("<ran>", f"<here>/ran/{name}")))
        commands.append(line.replace("<job>", str(job)))
    return table(kg, *commands)


@pytest.mark.skipif(not shutil.which("node"), reason="two of the jobs need node")
def test_after_adopt_and_a_mirror_one_pause_stops_all_but_the_backup(kg):
    lines = build(kg)
    found = kg.json("audit", "--crontab", lines, code=1)["routines"]
    assert {r["name"]: r["status"] for r in found} == {n: job[0] for n, job in JOBS.items()}
    kg("pause", code=0)
    assert one_cron_minute(kg, lines) == set(JOBS)
    kg("resume", operator=True, code=0)

    kg.apply(filled(kg, POLICY))
    kg("adopt", "--write", "--crontab", lines, operator=True, code=0)
    kg("audit", "--crontab", lines, code=0)
    assert lines.read_text().count("killgate run ") == 11 + 1  # and the one in a comment
    assert one_cron_minute(kg, lines) == set(JOBS)
    kg("pause", code=0)
    assert one_cron_minute(kg, lines) == {"backup"}
