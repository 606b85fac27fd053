"""Scratch scripts and schedulers' files, for audits."""

import os
import subprocess
from pathlib import Path
from textwrap import dedent

from killgate.audit import survey
from killgate.core.home import Home

from support.shell import PROGRAM


def write(path, text, mode=0o644):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def script(path, text):
    return write(path, dedent(text).lstrip("\n"), 0o755)


def filled(kg, text):
    """<kg> is the program, <home> its home, and <here> the scratch folder."""
    for mark, value in (("<kg>", PROGRAM), ("<home>", kg.home), ("<here>", Path.cwd())):
        text = text.replace(mark, str(value))
    return text


def table(kg, *commands):
    lines = ["KILLGATE_HOME=<home>", *(f"* * * * * {command}" for command in commands)]
    return write("table", filled(kg, "\n".join(lines)) + "\n")


def findings(kg, kind, path):
    source = survey.source_at(kind, str(path))
    return survey.examine(Home(kg.home), [source], [source])


def statuses(kg, kind, path):
    return {finding.name: finding.assessment.status for finding in findings(kg, kind, path)}


def status_of(kg, command):
    [finding] = findings(kg, "crontab", table(kg, command))
    return finding.assessment.status


def run_job(job):
    """Start a job's steps as its scheduler would."""
    options = {"cwd": job.folder, "env": job.environment, "input": job.stdin, "timeout": 60}
    return [
        subprocess.run(step.argv, capture_output=True, text=True, **options) for step in job.steps
    ]


def stand_in_crontab(content):
    """A `crontab` program over a scratch file. Returns that file, and variables that keep
    discovery away from this machine's own jobs."""
    kept = write("installed-table", content)
    program = script(
        "stand-in/crontab",
        f"""
        #!/bin/sh
        case "$1" in
          -l) cat {kept} ;;
          -) cat > {kept} ;;
        esac
        """,
    )
    return kept, {
        "PATH": f"{program.parent}:{os.environ['PATH']}",
        "SYSTEMD_UNIT_PATH": str(Path.home() / ".config/systemd/user"),
        "PM2_HOME": str(Path.home() / ".pm2"),
    }
