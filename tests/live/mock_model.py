"""A model that asks for one shell command after another, on the APIs of three coding agents."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

TOKENS_IN, TOKENS_OUT = 1000, 100


class MockModel(ThreadingHTTPServer):
    """Serves on loopback. `results` are what the agent has told it of the commands so far."""

    def __init__(self, commands):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commands = commands
        self.results = []
        self.turns = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_command(self, offers_a_shell, results):
        """None ends the turn. A request with no shell is a side errand, such as naming the chat."""
        if not offers_a_shell:
            return None
        if results:  # Claude Code writes its transcript a moment late, and no real model is instant
            time.sleep(1)
        self.turns += 1
        self.results = [json.dumps(result) for result in results]
        return self.commands[len(results)] if len(results) < len(self.commands) else None

    def anthropic(self, request):
        parts = [part for message in request["messages"] for part in message["content"]]
        results = [part for part in parts if "tool_use_id" in part and isinstance(part, dict)]
        tools = [tool["name"] for tool in request.get("tools", [])]
        command = self.next_command("Bash" in tools, results)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        if command:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        start = {"id": new_id("msg"), "role": "assistant", "content": [], "usage": usage}
        stop = {"stop_reason": "tool_use" if command else "end_turn"}
        return [
            {"type": "message_start", "message": start | {"model": request["model"]}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]

    def openai(self, request):
        results = [item for item in request["input"] if item.get("type") == "function_call_output"]
        tools = [tool.get("name") for tool in request.get("tools", [])]
        command = self.next_command("exec_command" in tools, results)
        words = [{"type": "output_text", "text": "Finished."}]
        item = {"type": "message", "role": "assistant", "content": words}
        if command:
            item = {
                "type": "function_call",
                "call_id": new_id("call"),
                "name": "exec_command",
                "arguments": json.dumps({"cmd": command, "yield_time_ms": 30_000}),
            }
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        response = {"id": new_id("resp"), "usage": usage | {"total_tokens": sum(usage.values())}}
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]

    def gemini(self, request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        results = [part for part in parts if "functionResponse" in part]
        command = self.next_command(
            "run_shell_command" in json.dumps(request.get("tools")), results
        )
        part = {"text": "Finished."}
        if command:
            part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
        return [{"candidates": [candidate], "usageMetadata": usage}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        apis = {
            "/messages": self.server.anthropic,
            "/responses": self.server.openai,
            ":streamGenerateContent": self.server.gemini,
        }
        path = self.path.partition("?")[0]
        api = next((api for ending, api in apis.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def new_id(prefix):
    return f"{prefix}_{uuid4().hex}"
