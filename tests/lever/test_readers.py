"""Every reader is held to one table of cases."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from killgate.core.home import Home
from killgate.engine.records import routines
from killgate.lever import readers, runs

from support.shell import PROGRAM

GO, PAUSED, ERROR = 0, 1, 2
# What is done in the home, the scope that is asked for, and the answer.
CASES = [
    (":", None, GO),
    (":", "fleet", GO),
    ("touch PAUSED", None, PAUSED),
    ("touch PAUSED", "fleet", PAUSED),
    ("echo false > PAUSED", "global", PAUSED),
    ("mkdir PAUSED", None, PAUSED),
    ("mkfifo PAUSED", None, PAUSED),
    ("ln -s nowhere PAUSED", None, PAUSED),
    ("ln -s PAUSED.fleet PAUSED.fleet", "fleet", PAUSED),
    ("touch PAUSED.fleet", "fleet", PAUSED),
    ("touch PAUSED.fleet", None, GO),
    ("touch PAUSED.fleet", "main", GO),
    (":", "Fleet", ERROR),
    (":", "../x", ERROR),
    (":", "x" * 65, ERROR),
    ("rm home-id", None, ERROR),
    ('rm -r "$PWD"', None, ERROR),
    ('rm -r "$PWD" && touch "$PWD"', None, ERROR),
    *([("chmod 0 .", None, ERROR)] if os.getuid() else []),
]
CALL_JS = "exitIfPaused('a \"job\"', process.argv[2]); console.log('went')"
CALL_PY = "exit_if_paused('a \"job\"', *sys.argv[1:]); print('went')"
CALL_SH = 'set -eu; . ./paused.sh; exit_if_paused \'a "job"\' "$@"; echo went'
IMPORT = "import { exitIfPaused } from './%s'; " + CALL_JS
# The language, the file to save it in, what runs it, and a routine that uses it.
READERS = {
    **{shell: ("sh", "paused.sh", shell, "job.sh", CALL_SH) for shell in ("sh", "bash", "zsh")},
    "python": ("python", "paused.py", sys.executable, "job.py", f"from paused import *; {CALL_PY}"),
    "commonjs": ("js", "paused.js", "node", "job.js", f"require('./paused.js').{CALL_JS}"),
    "imported": ("js", "paused.cjs", "node", "job.mjs", IMPORT % "paused.cjs"),
    "esm": ("esm", "paused.mjs", "node", "job.mjs", IMPORT % "paused.mjs"),
    "ts": ("ts", "paused.mts", "tsx", "job.mts", IMPORT % "paused.mts"),
    "killgate": (None, "check", PROGRAM, "job.py", f"import sys, killgate; killgate.{CALL_PY}"),
}


class Reader:
    def __init__(self, name):
        language, self.file, self.runner, self.job, routine = READERS[name]
        if not shutil.which(self.runner):
            pytest.skip(f"{self.runner} is not installed")
        self.job_runner = self.runner if language else sys.executable
        self.home = Path('it\'s a "hômé" $HOME @HOME@ \\n').absolute()
        self.environment = {"PATH": os.environ["PATH"]}
        (self.home / "spool").mkdir(parents=True)
        (self.home / "home-id").touch()
        Path(self.job).write_text(routine)
        if language:
            source = readers.source(
                Home(self.home), language.replace("esm", "js"), esm=name == "esm"
            )
            Path(self.file).write_text(source)
        else:
            self.environment["KILLGATE_HOME"] = str(self.home)

    def as_program(self, *words):
        return self._run(self.runner, self.file, *words)

    def in_routine(self, *words):
        return self._run(self.job_runner, self.job, *words)

    def _run(self, *argv):
        done = subprocess.run(argv, env=self.environment, capture_output=True, text=True)
        return done.returncode, done.stdout


@pytest.fixture(params=READERS)
def reader(request):
    return Reader(request.param)


@pytest.mark.parametrize(("done", "scope", "answer"), CASES)
def test_only_a_certain_absence_means_go(reader, done, scope, answer):
    subprocess.run(done, shell=True, cwd=reader.home, check=True)
    said = "[paused]\n" if answer == PAUSED else ""
    assert reader.as_program(*["--scope", scope] * bool(scope)) == (answer, said)
    code, printed = reader.in_routine(*[scope] * bool(scope))
    assert (bool(code), printed) == (answer == ERROR, "went\n" if answer == GO else said)


def test_an_inherited_scope_and_home_are_kept(reader):
    (reader.home / "PAUSED.fleet").touch()
    reader.environment["KILLGATE_GOVERNED"] = f"1:fleet:{reader.home}"
    assert reader.as_program("--scope=main")[0] == PAUSED
    reader.environment["KILLGATE_GOVERNED"] = f"1::{os.getcwd()}"
    assert reader.as_program()[0] == ERROR


def test_a_mistyped_option_is_not_go(reader):
    assert reader.as_program("--scop", "fleet") == (ERROR, "")
    assert reader.as_program("--scope", "") == (ERROR, "")


def test_runs_and_skips_reach_the_routines_history(reader):
    reader.in_routine("fleet")
    (reader.home / "PAUSED").touch()
    reader.in_routine("fleet")
    assert len(runs.waiting(Home(reader.home))) == 2
    [past] = routines.histories(None, "local", Home(reader.home))
    assert (past.name, past.scope, past.runs, past.skips) == ('a "job"', "fleet", 1, 1)


def test_a_run_is_noted_behind_a_long_backlog(reader):
    for number in range(5200):
        (reader.home / "spool" / f"{number}.routine").touch()
    reader.in_routine()
    assert len(runs.waiting(Home(reader.home))) == 5201


@pytest.mark.parametrize("language", readers.LANGUAGES)
def test_the_command_prints_a_reader_that_says_what_it_is(kg, language):
    printed = kg("reader", language, code=0).stdout
    assert str(kg.home) in printed
    assert "killgate reader" in "".join(printed.splitlines()[:2])
