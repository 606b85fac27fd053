"""A real ntfy server, a stand-in for Telegram's Bot API, and a person's hand on each."""

import itertools
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from support.council import table
from support.postgres import free_port
from support.waiting import wait_until

NTFY = os.environ.get("NTFY_SERVER") or shutil.which("ntfy")
TOKEN, OPERATOR = "123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw", 42


@contextmanager
def ntfy_server(folder):
    address = f"127.0.0.1:{free_port()}"
    (folder / "server.yml").write_text("visitor-request-limit-burst: 100000\n")
    words = [NTFY, "serve", "--config", folder / "server.yml", "--listen-http", address]
    with (
        subprocess.Popen(words, stderr=subprocess.DEVNULL, env={}) as server,
        httpx.Client(base_url=f"http://{address}", trust_env=False) as http,
    ):

        def is_up():
            try:
                return http.get("/v1/health").is_success
            except httpx.TransportError:
                return False

        try:
            wait_until(is_up)
            yield http
        finally:
            server.terminate()


class Hand:
    """What a person sees and does. Subclasses give `messages`, as (text, buttons by label)."""

    def sees(self, words):
        """The buttons of the newest message with these words, once there is one."""
        wait_until(lambda: any(words in text for text, _ in self.messages()))
        return next(buttons for text, buttons in reversed(self.messages()) if words in text)


class NtfyHand(Hand):
    config = table("notify.ntfy", url_env="NTFY_URL")

    def __init__(self, http, topic=None):
        self.http = http
        self.url = topic or str(http.base_url.join(f"/killgate-{os.urandom(16).hex()}"))
        self.secrets = f"NTFY_URL={self.url}\n"

    def messages(self):
        lines = self.http.get(f"{self.url}/json?poll=1").text.splitlines()
        return [
            (one["message"], {action["label"]: action for action in one.get("actions", [])})
            for one in map(json.loads, lines)
        ]

    def press(self, button):
        self.http.post(button["url"], content=button["body"]).raise_for_status()


class TelegramHand(Hand):
    """It keeps the Bot API's documented limits, and its rule that an offset confirms updates."""

    secrets = f"TELEGRAM_TOKEN={TOKEN}\n"

    def __init__(self):
        self.sent, self.toasts, self.updates = [], [], []
        self.failure = None  # (status, description, parameters), for every call
        self._ids, self._changed = itertools.count(7000), threading.Condition()
        bot = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = bot._answer(self.path, body)
                self.send_response(answer.get("error_code", 200))
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a watch that stops hangs up on its poll
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.config = table(
            "notify.telegram", token_env="TELEGRAM_TOKEN", user=OPERATOR, api_url=self.url
        )

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def messages(self):
        return [(one["text"], {key["text"]: key for key in _keys(one)}) for one in self.sent]

    def press(self, button, user=OPERATOR):
        query = {"id": os.urandom(4).hex(), "chat_instance": "1", "data": button["callback_data"]}
        self._update(callback_query=query | {"from": _user(user)})

    def write(self, text, user=OPERATOR, **more):
        chat = {"id": user, "type": "private"}
        message = {"message_id": 1, "date": 0, "chat": chat, "from": _user(user), "text": text}
        self._update(message=message | more)

    def _update(self, **content):
        with self._changed:
            self.updates.append({"update_id": next(self._ids), **content})
            self._changed.notify_all()

    def _answer(self, path, body):
        token, _, method = path.removeprefix("/bot").partition("/")
        if token != TOKEN:
            return _error(401, "Unauthorized")
        if self.failure:
            return _error(*self.failure)
        if method == "getMe":
            return {"ok": True, "result": {**_user(1), "is_bot": True, "username": "gate_bot"}}
        if method == "sendMessage":
            if not 0 < len(body["text"]) <= 4096:
                return _error(400, "Bad Request: message is too long")
            if any(len(key["callback_data"].encode()) > 64 for key in _keys(body)):
                return _error(400, "Bad Request: BUTTON_DATA_INVALID")
            self.sent.append(body)
            return {"ok": True, "result": {"message_id": len(self.sent), **body}}
        if method == "answerCallbackQuery":
            if len(body["text"]) > 200:
                return _error(400, "Bad Request: MESSAGE_TOO_LONG")
            self.toasts.append(body["text"])
            return {"ok": True, "result": True}
        if method != "getUpdates":
            return _error(404, "Not Found")
        with self._changed:
            self.updates = [one for one in self.updates if one["update_id"] >= body["offset"]]
            self._changed.wait_for(lambda: self.updates, body["timeout"])
            return {"ok": True, "result": self.updates[:100]}


def _user(number):
    return {"id": number, "is_bot": False, "first_name": "Operator"}


def _keys(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [key for row in rows for key in row]


def _error(code, description, parameters=None):
    error = {"ok": False, "error_code": code, "description": description}
    return error | ({"parameters": parameters} if parameters else {})
