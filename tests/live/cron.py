"""Routines under a real cron daemon, beside a real PostgreSQL. It takes about five minutes.

BusyBox's crond reads a scratch folder, so this machine's own crontabs are not touched. It changes
to each crontab's user, which only root may do.
"""

import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from support.jobs import is_frozen
from support.postgres import programs_folder
from support.shell import PROGRAM
from support.waiting import wait_until
from support.watching import INBOX, NO_DISCOVERY, sent

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.skipif(not shutil.which("busybox") or os.getuid(), reason="needs busybox and root"),
]
A_MINUTE_OR_SO = 90


@contextmanager
def cron_daemon(kg, lines):
    """Run crond on these commands, each due every minute. Yields the crontab."""
    crontab = Path("crontabs/root").absolute()
    crontab.parent.mkdir()
    run = f"* * * * * cd {Path.cwd()} && {PROGRAM} run --home {kg.home}"
    crontab.write_text("".join(f"{run} {line} >> cron.log 2>&1\n" for line in lines))
    command = ["busybox", "crond", "-f", "-L", "crond.log", "-c", crontab.parent]
    daemon = psutil.Popen(command, env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL)
    try:
        yield crontab
    finally:
        daemon.terminate()
        daemon.wait()
        kg("pause", "--end")


@pytest.fixture
def slow_server():
    """Answers each request after three seconds."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls += 1
            time.sleep(3)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_pause_leaves_the_backup_free_to_run_and_the_call_sent_once(kg, postgres, slow_server):
    address = f"-h {postgres.folder} -p {postgres.port} -U postgres"
    psql = f"{programs_folder() / 'psql'} {address} -qAt"

    def ask(sql):
        return subprocess.check_output([*psql.split(), "-c", sql], text=True).strip()

    ask("CREATE TABLE orders (n int)")
    Path("billing.sh").write_text(
        f"{psql} -c BEGIN -c 'LOCK orders' -c 'INSERT INTO orders VALUES (4711)' "
        "-c 'SELECT pg_sleep(3)' -c COMMIT\necho $$ > billing.pid\nsleep 20\n"
    )
    url = f"http://127.0.0.1:{slow_server.server_port}/"
    Path("post.sh").write_text(
        f"sleep 0.3\ncurl -s --noproxy '*' --retry 3 --max-time 5 -X POST {url}\nsleep 2\n"
        "touch posted\n"
    )
    dump = f"{programs_folder() / 'pg_dump'} {address} --lock-wait-timeout=2s".split()
    kg.apply(f'{NO_DISCOVERY}[routines.backup]\ncommand = {dump}\nexempt = "recovery"\n')

    with cron_daemon(kg, ["billing -- sh billing.sh", "post -- sh post.sh"]):
        wait_until(lambda: slow_server.calls, A_MINUTE_OR_SO)
        wait_until(lambda: ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        report = " ".join(kg("pause", code=0).stdout.split())
        assert report.count("frozen within") == 2, report
        jobs = kg.json("status")["lever"]["jobs"]
        assert len(jobs) == 2 and all(is_frozen(psutil.Process(job["pid"])) for job in jobs)

        assert "4711" in kg("run", "backup", code=0).stdout
        time.sleep(6)  # past curl's time limit, so that a call that was cut off would be retried
        kg("resume", operator=True, code=0)
        wait_until(Path("posted").exists)
        assert slow_server.calls == 1


def test_a_failing_a_hanging_and_a_vanished_job_each_send_one_message(kg):
    kg.apply(f'{NO_DISCOVERY}{INBOX}[routines.hanging]\ntimeout = "5s"\n')
    lines = ["failing -- false", "hanging -- sleep 900", "fine -- true", "vanished -- touch ran"]
    with cron_daemon(kg, lines) as crontab:
        kg("audit", "--crontab", crontab)
        kg.start("watch", stdout=subprocess.DEVNULL)
        wait_until(Path("ran").exists, A_MINUTE_OR_SO)
        crontab.write_text("".join(crontab.read_text().splitlines(keepends=True)[:-1]))
        (crontab.parent / "cron.update").write_text("root\n")
        wait_until(lambda: len(sent(kg.home)) >= 3, 360)
        kg("health", code=1)
        texts = sorted(message["text"] for message in sent(kg.home))
        routines = {routine["name"]: routine for routine in kg.json("routines")["routines"]}

    assert routines["failing"]["failures"] >= 3
    assert [text.split()[1:3] for text in texts] == [
        ["failing", "failed:"],
        ["hanging", "is"],
        ["vanished", "missed"],
    ]
