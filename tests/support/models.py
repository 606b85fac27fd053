"""A loopback server that plays a model provider."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.council import table


class Asked(NamedTuple):
    path: str
    headers: dict
    body: dict
    port: int  # the client's, which tells one connection from another


def completion(provider, text, **more):
    """A successful answer in that provider's shape, of 100 tokens in and 20 out."""
    if provider == "anthropic":
        blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
        return {"content": blocks, "stop_reason": "end_turn", "usage": usage, **more}
    if provider == "gemini":
        parts = [{"text": "hm", "thought": True}, {"text": text}]
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 15}
        candidate = {"content": {"parts": parts}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage, **more}
    if provider == "ollama":
        counts = {"prompt_eval_count": 100, "eval_count": 20}
        return {"message": {"content": text}, "done_reason": "stop", **counts, **more}
    choice = {"message": {"content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}, **more}


class ModelServer(ThreadingHTTPServer):
    """Gives its answers in turn, and the last for ever.

    Each is a body, a (status, body) or (status, body, headers), or a function of the handler.
    """

    request_queue_size = 64

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.asked = list(answers), []
        self.pages, self.fetched = {}, []  # what a GET finds by path, and the headers of each
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def seat(self, name="model", provider="openai", model="a-model", **settings):
        fields = {"name": name, "provider": provider, "model": model, "base_url": self.url}
        return table("[council.seats]", **fields, **settings)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.fetched.append(dict(self.headers))
        page = self.server.pages.get(self.path)
        self.reply(200 if page else 404, page or "not found")

    def do_POST(self):
        self.body = body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.asked.append(Asked(self.path, headers, body, self.client_address[1]))
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        with suppress(OSError):
            if callable(answer):
                answer(self)
            else:
                self.reply(*answer if isinstance(answer, tuple) else (200, answer))

    def reply(self, status, body, headers=None):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
