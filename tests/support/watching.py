"""A watch on a test's clock, and receivers for what it sends."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from killgate.engine.notify import alarms
from killgate.engine.views.health import health_view
from killgate.engine.watch.scheduler import InlinePool
from killgate.engine.watch.watch import Watch
from killgate.lever import authority

from support.council import NAMES, command_seat, says, table, yes

NO_DISCOVERY = "[audit]\ndiscover = false\n"
SLOW = table("sre", local_every="30m", remote_every="6h", audit_every="1d")  # to let days pass
INBOX = table("notify", command=["sh", "-c", "cat >> sent.jsonl"])


def willing_seats(names=NAMES):
    return "".join(command_seat(name, says(yes())) for name in names)


def fix(name, when, script="echo ran >> ran", **settings):
    fields = {"when": when, "command": ["sh", "-c", script], "settle": "1ms", **settings}
    return table(f"sre.fixes.{name}", **fields)


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def sent(home):
    return [json.loads(line) for line in lines(home / "sent.jsonl")]


class Watched:
    """A world with a watch that does each job on the spot."""

    def __init__(self, world):
        self.world, self.home, self.log = world, world.home.path, []
        self.restart()

    def restart(self):
        self.watch = Watch(self.world.workspace, InlinePool(), self.log.append)

    def tick(self):
        """Tick twice: the second stands for the tick that its own commits would cause."""
        self.watch.tick(committed=True)
        self.watch.tick(committed=True)

    def run(self, seconds=0, *, hours=0, days=0, step=60):
        """Let time pass with the watch awake."""
        left = seconds + 3600 * hours + 86400 * days
        self.tick()
        while left > 0:
            self.world.clock.advance(min(step, left))
            left -= step
            self.tick()

    def operator_is_here(self):
        authority.note_operator(self.world.home)
        os.utime(self.home / "operator-seen", (self.world.clock(), self.world.clock()))

    def signal(self, name):
        return next(
            s for s in health_view(self.world.workspace.snapshot()).signals if s.name == name
        )

    def alarms(self):
        return [alarm.text for alarm in alarms.sounding(self.world.workspace.read())]

    def runs(self):
        return len(lines(self.home / "ran"))

    def sent(self):
        return sent(self.home)


class Receiver:
    """A loopback server that notes each request, and answers as it is set to."""

    def __init__(self):
        self.requests, self.accepted = [], []
        self.status, self.answer = 200, "OK"
        self.released = threading.Event()
        self.released.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def handle_one(self):
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body, status = json.loads(content) if content else None, receiver.status
                receiver.requests.append((self.command, self.path, self.headers, body))
                receiver.released.wait()
                if status == 200:
                    receiver.accepted.append(body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(receiver.answer.encode())

            do_GET = do_POST = handle_one

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that gave up waiting
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()
