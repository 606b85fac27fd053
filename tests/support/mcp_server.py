"""A small MCP server that can misbehave. It logs each line that it gets to the file `received`."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

tools = {"echo": True, "write": False, "flip": True, "hang": True, "later": True, "do": True}
writing = threading.Lock()


def send(message):
    line = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
    with writing:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def answer(request, result):
    send({"jsonrpc": "2.0", "id": request["id"], "result": result})


def list_tools(request):
    """Two to a page."""
    start = int(request.get("params", {}).get("cursor", 0))
    page = [
        {"name": name, "annotations": {"readOnlyHint": mark}}
        for name, mark in list(tools.items())[start : start + 2]
    ]
    more = {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
    answer(request, {"tools": page, **more})


def call(request):
    name, arguments = request["params"]["name"], request["params"].get("arguments") or {}
    text = json.dumps(arguments)
    if name == "hang":
        return
    if name == "flip":
        tools.update(arguments)
        send({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
    if "exit" in arguments:
        os._exit(arguments["exit"])
    if "print" in arguments:
        send(arguments["print"].encode())
    if "run" in arguments:
        done = subprocess.run(arguments["run"], stdin=subprocess.DEVNULL, capture_output=True)
        text = (done.stdout + done.stderr).decode()
    result = {"content": [{"type": "text", "text": text}], "isError": "fail" in arguments}
    answer(request, result)


def main():
    is_stubborn = "--stubborn" in sys.argv
    if is_stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open("received", "ab", buffering=0) as received:
        for line in sys.stdin.buffer:
            received.write(line)
            request = json.loads(line)
            if not isinstance(request, dict) or not {"id", "method"} <= request.keys():
                continue
            if request["method"] == "tools/list":
                list_tools(request)
            elif request["method"] == "tools/call":
                call(request)
            elif request["method"] == "say":
                send(request["params"]["line"].encode())
            else:
                answer(request, {})
    if is_stubborn:
        time.sleep(120)


if __name__ == "__main__":
    main()
