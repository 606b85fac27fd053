"""Drive the installed `killgate` program in a scratch home."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil

PROGRAM = str(Path(sys.executable).with_name("killgate"))


class Shell:
    def __init__(self, home):
        self.home = Path(home)
        self.token = None
        self._started = []

    def init(self, config=None):
        if config is not None:
            self.home.mkdir(exist_ok=True)
            (self.home / "killgate.toml").write_text(config)
        self.token = self.json("init", code=0)["token"]  # with --json it looks at no scheduler
        return self

    def apply(self, config):
        (self.home / "killgate.toml").write_text(config)
        return self("apply", operator=True, code=0)

    def environment(self, operator=False, **extra):
        clean = {k: v for k, v in os.environ.items() if not k.startswith("KILLGATE_")}
        token = {"KILLGATE_TOKEN": self.token} if operator else {}
        return {**clean, "KILLGATE_HOME": str(self.home), **token, **extra}

    def __call__(self, *words, code=None, operator=False, env=None, input="", **options):
        done = subprocess.run(
            [PROGRAM, *map(str, words)],
            env=self.environment(operator, **(env or {})),
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert "Internal error" not in done.stderr, done.stderr
        assert code in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, command, *words, **options):
        return json.loads(self(command, "--json", *words, **options).stdout)

    def start(self, *words, operator=False, env=None, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process = subprocess.Popen(
            [PROGRAM, *map(str, words)],
            env=self.environment(operator, **(env or {})),
            text=True,
            **streams | options,
        )
        self._started.append(process)
        return process

    def records(self, *kinds):
        """Read the table as an outside reader would."""
        with closing(sqlite3.connect(f"file:{self.home}/ledger.db?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            rows = db.execute("SELECT * FROM records ORDER BY seq").fetchall()
        found = [{**row, "data": json.loads(row["data"])} for row in map(dict, rows)]
        return [record for record in found if not kinds or record["kind"] in kinds]

    def end_processes(self):
        for process in self._started:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        with suppress(psutil.NoSuchProcess):
                            child.kill()
                process.kill()
            process.wait()
