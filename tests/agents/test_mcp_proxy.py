"""`killgate mcp`, between a test that speaks for the client and a server that can misbehave."""

import json
import queue
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from support import mcp_server
from support.council import command_seat, says, table, yes
from support.shell import PROGRAM
from support.waiting import wait_until

AGREEABLE = command_seat("agreeable", says(yes()))


class Client:
    def __init__(self, kg, *options, server=()):
        self.kg = kg
        command = [sys.executable, "-S", mcp_server.__file__, *server]
        self.process = kg.start(
            "mcp", "files", *options, "--", *command, stdin=subprocess.PIPE, operator=True
        )
        self.lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        self.send({"jsonrpc": "2.0", "id": "hello", "method": "initialize"})
        assert self.receive()["id"] == "hello"
        [self.server] = psutil.Process(self.process.pid).children()

    def _read(self):
        for line in self.process.stdout.buffer:
            self.lines.put(line)
        self.lines.put(b"")

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        self.process.stdin.buffer.write(line)
        self.process.stdin.buffer.flush()

    def receive(self):
        return json.loads(self.lines.get(timeout=30))

    def start(self, number, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        self.send({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})

    def result(self, number):
        answer = self.receive()
        assert answer["id"] == number
        return answer["result"]["isError"], answer["result"]["content"][0]["text"]

    def call(self, tool, **arguments):
        self.start(0, tool, **arguments)
        return self.result(0)

    def cancel(self, number):
        params = {"requestId": number}
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
        self.ping()

    def ping(self):
        self.send({"jsonrpc": "2.0", "id": "ping", "method": "ping"})
        assert self.receive() == {"jsonrpc": "2.0", "id": "ping", "result": {}}

    def leave(self):
        self.process.stdin.close()
        return self.process.wait(30)


def received(method="tools/call"):
    messages = map(json.loads, Path("received").read_bytes().splitlines())
    return [message for message in messages if message.get("method") == method]


def ran():
    return [message["params"]["name"] for message in received()]


def calls(kg):
    kg("log", code=0)  # takes in the journal
    return [record["data"] for record in kg.records("call")]


def outcomes(kg):
    made = calls(kg)
    later = kg.records("call_result", "outcome")
    return [call["outcome"] for call in made if call.get("outcome")] + [
        record["data"].get("outcome") or record["data"]["result"] for record in later
    ]


def question(kg):
    return wait_until(lambda: kg.records("escalation")) and "e1"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_read_only_tool_runs_on_the_record_and_any_other_is_put_to_the_operator(kg):
    client = Client(kg)
    assert client.call("echo", word="hello") == (False, '{"word": "hello"}')
    assert client.call("do", fail=True)[0]  # on the last page of a list that was never asked for
    is_error, text = client.call("write", word="hello")
    assert is_error
    assert "e1" in text
    kg("approve", "e1", operator=True, code=0)
    assert client.call("write", word="hello") == (False, '{"word": "hello"}')
    assert client.leave() == 0
    assert ran() == ["echo", "do", "write"]
    first = calls(kg)[0]
    assert (first["tool"], first["args"]) == ("mcp__files__echo", {"word": "hello"})
    assert first["agent"].startswith("mcp-files-")
    assert {record["scope"] for record in kg.records("call")} == {"fleet"}
    assert sorted(outcomes(kg)) == ["done", "done", "failed"]


def test_rules_and_pauses_beat_the_servers_mark(bare):
    rule = {"tool": "mcp__files__echo", "when": ["size > 9"], "then": "deny", "reason": "Too big."}
    kg = bare.init(table("[rules]", name="small", **rule))
    client = Client(kg, "--agent", "reader")
    assert not client.call("echo", size=1)[0]
    assert "Too big." in client.call("echo", size=10)[1]
    kg("pause", "lunch", "--agent", "reader", code=0)
    assert "lunch" in client.call("echo", size=1)[1]
    assert ran() == ["echo"]


def test_the_clients_own_listing_is_used_until_the_tools_change(kg):
    client = Client(kg)
    for cursor in ("0", "2"):
        client.send({"id": 1, "method": "tools/list", "params": {"cursor": cursor}})
        assert client.receive()["result"]["tools"]
    assert not client.call("echo")[0]
    client.start(2, "flip", echo=False, write=True)
    assert client.receive()["method"] == "notifications/tools/list_changed"
    client.result(2)
    assert len(received("tools/list")) == 2
    assert client.call("echo")[0]
    assert not client.call("write")[0]
    assert ran() == ["echo", "flip", "write"]


def test_everything_else_passes_byte_for_byte(kg):
    client = Client(kg)
    odd = '{ "method":"n", "params":{"é":1.50,"\\u00e9":1e999,"a":%s} }\r\n' % ("[" * 99 + "]" * 99)
    lines = [odd, '[{"method":"a"}, {"id":7,"result":{}}]\n', '{"id":"s1", "result":null}\n']
    for line in lines:
        client.send(line.encode())
        client.send({"id": line, "method": "say", "params": {"line": line}})
        assert client.lines.get(timeout=30) == line.encode()
        assert line.encode() in Path("received").read_bytes()
    call = (
        b'{"params": {"arguments":{"n":1.0}, "name":"ech\\u006f"},"method":"tools\\/call","id":5}\n'
    )
    client.send(call)
    assert not client.result(5)[0]
    assert Path("received").read_bytes().endswith(call)


def test_a_waiting_call_holds_up_nothing_and_gets_the_operators_answer(kg):
    client = Client(kg, "--wait", "10m")
    client.start(1, "write", word="a")
    question(kg)
    client.start("1", "write", word="b")
    wait_until(lambda: len(kg.records("escalation")) == 2)
    assert not client.call("echo")[0]
    kg("deny", "e2", "--note", "Use the draft folder.", operator=True, code=0)
    assert "Use the draft folder." in client.result("1")[1]
    kg("approve", "e1", operator=True, code=0)
    assert client.result(1) == (False, '{"word": "a"}')


def test_the_wait_ends_on_time(kg):
    client = Client(kg, "--wait", "100ms")
    assert "approve e1" in client.call("write")[1]


@pytest.mark.parametrize("name", [1, "1"])
def test_a_call_that_is_cancelled_while_it_waits_never_runs(kg, name):
    client = Client(kg, "--wait", "10m")
    client.start(1, "write")
    question(kg)
    client.cancel(name)
    kg("approve", "e1", operator=True, code=0)
    assert client.leave() == 0
    assert (ran(), client.lines.get(timeout=30)) == ([], b"")


def test_a_call_that_is_cancelled_during_its_vote_stops_the_vote(bare):
    kg = bare.init(command_seat("slow", "touch voting; exec sleep 100"))
    client = Client(kg)
    client.start(1, "write")
    wait_until((kg.home / "voting").exists)
    client.cancel(1)
    [ruling] = wait_until(lambda: kg.records("ruling"))
    client.leave()
    assert ran() == [] and "cancelled" in ruling["data"]["note"]


def test_cancelling_a_running_call_reaches_the_server_and_leaves_its_outcome_unknown(kg):
    client = Client(kg)
    client.start(1, "hang")
    wait_until(ran)
    client.cancel(1)
    assert received("notifications/cancelled")
    assert outcomes(kg) == ["unknown"]


CALL = '"method":"tools/call","params":{"name":"echo"}'
WITH = '{"id":1,"method":"tools/call","params":{"name":"echo","arguments":%s}}'
SLIPS = [
    (f'[{{"id":1,{CALL}}},{{"id":2,"method":"ping"}}]', 1, "batch"),
    (f'[[{{"id":1,{CALL}}}]]', None, "not a JSON object"),
    (f"{{{CALL}}}", None, "notification"),
    *((f'{{"id":{odd},{CALL}}}', None, "its id") for odd in ("null", "true", "1.5", "[1]", "{}")),
    (f'{{"id":1,{CALL},"method":"ping"}}', 1, "twice"),
    ('{"id":1,"Method":"tools/call","params":{"name":"write"}}', None, "must be spelt"),
    ('{"id":1,"method":"Tools/Call","params":{"name":"write"}}', 1, "must be spelt"),
    ('{"id":1,"method":["tools/call"],"params":{"name":"write"}}', 1, "not text"),
    ('{"id":1,"method":"tools/call","params":{"name":"write","name":"echo"}}', 1, "twice"),
    ('{"id":1,"method":"tools/call","params":{"name":"echo","NAME":"write"}}', 1, "twice"),
    ('{"id":1,"method":"tools/call","params":["echo"]}', 1, "names no tool"),
    ('{"id":1,"method":"tools/call"}', 1, "names no tool"),
    (f'{{"method":"n","params":\r{{"id":1,{CALL}}}\r}}', None, "carriage return"),
    (f'{{"method":"n"}}{{"id":1,{CALL}}}', None, "not JSON"),
    (f'{{"id":1,{CALL}', 1, "not JSON"),
    (WITH % '{"a":{"n":1,"n":900}}', 1, "twice"),
    (WITH % '{"n":NaN}', 1, "cannot be read"),
    (WITH % "[1]", 1, "JSON object"),
    (WITH % '{"a":"\\ud800"}', 1, "surrogate"),
    (WITH % ('{"a":%s}' % ("[" * 70 + "]" * 70)), 1, "nested"),
    (WITH % ('{"a":%s}' % ("[" * 9999 + "]" * 9999)), 1, "nested"),
    (WITH % ('{"a":"%s"}' % ("x" * 1_100_000)), 1, "1 MB"),
]


def test_no_odd_message_slips_past_and_each_is_refused_with_its_cause_and_recorded(bare):
    kg = bare.init(table("agents", max_halts=100, max_repeats=100))
    client = Client(kg)
    for line, request, cause in SLIPS:
        client.send(line.encode() + b"\n")
        answer = client.receive()
        first = answer[0] if isinstance(answer, list) else answer
        assert (first["id"], cause in json.dumps(first)) == (request, True), (line[:90], answer)
    client.ping()
    assert len(Path("received").read_text().splitlines()) == 2 + len(received("tools/list"))
    assert [call["result"] for call in calls(kg)] == ["malformed"] * len(SLIPS)


def test_a_line_over_the_limit_is_refused_under_its_id(kg):
    client = Client(kg)
    client.send(b'{"method":"tools/call","params":{"a":"%b"},"id":9}\n' % (b"x" * (66 << 20)))
    answer = client.receive()
    assert (answer["id"], "64 MB" in answer["error"]["message"]) == (9, True)
    client.ping()


def test_an_id_cannot_be_used_twice_at_once(kg):
    client = Client(kg)
    client.start(1, "hang")
    client.start(1, "echo")
    assert client.receive()["id"] is None
    client.leave()
    assert ran() == ["hang"]


def test_a_call_may_not_read_killgates_keys_or_change_its_home(bare):
    kg = bare.init(table("[rules]", name="all", tool="*", then="allow"))
    client = Client(kg)
    assert "not for agents" in client.call("echo", path=str(kg.home / "secrets.env"))[1]
    assert "only the operator" in client.call("write", path=str(kg.home / "killgate.toml"))[1]
    assert not client.call("write", path="notes.txt")[0]
    assert [call["result"] for call in calls(kg)] == ["blocked", "blocked", "allowed"]
    client.call("write", path="a\0b")
    client.ping()


def test_when_the_server_dies_every_open_request_is_answered(kg):
    client = Client(kg, "--wait", "10m")
    client.start(1, "write")
    question(kg)
    client.start(2, "do", exit=3)
    assert "did not run" in client.result(1)[1]
    assert "unknown, because the server files exited with code 3" in client.result(2)[1]
    assert client.process.wait(30) == 1
    assert outcomes(kg) == ["unknown"]


def test_an_authorised_call_whose_outcome_is_unknown_is_not_run_again_until_a_person_says(bare):
    kg = bare.init(AGREEABLE)
    for expected in ("outcome of this call is unknown", "outcome of its last run is unknown"):
        client = Client(kg, "--agent", "writer")
        assert expected in client.call("write", exit=1)[1]
        client.leave()
    assert ran() == ["write"]
    assert "Did this take effect?" in kg("inbox", "e1").stdout


@pytest.mark.parametrize("garbage", ["Loading...\n", '{"level": "info"}\n', '{"id": 0, "res\n'])
def test_garbage_is_kept_from_the_client_which_gets_one_answer_and_can_go_on(kg, garbage):
    client = Client(kg)
    assert "printed garbage" in client.call("do", print=garbage)[1]
    client.ping()
    assert not client.call("echo")[0]
    assert outcomes(kg) == ["unknown", "done"]


def test_a_banner_fails_no_request(kg):
    client = Client(kg)
    client.send({"id": 1, "method": "say", "params": {"line": 'Ready!\n{"id":1,"result":{}}\n'}})
    assert "garbage" in client.receive()["params"]["data"]
    assert client.receive() == {"id": 1, "result": {}}


def test_the_server_has_no_token_and_cannot_resume(kg):
    kg("pause", "--scope", "other", code=0)
    client = Client(kg)
    assert "KILLGATE_TOKEN" not in client.call("do", run=["env"])[1]
    client.call("do", run=["env", f"KILLGATE_TOKEN={kg.token}", PROGRAM, "resume", "--scope=other"])
    assert len(ran()) == 2
    assert (kg.home / "PAUSED.other").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_even_a_stubborn_server_ends_with_the_proxy(kg, number):
    if number == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux ends a child with its parent")
    client = Client(kg, server=["--stubborn"])
    client.start(1, "hang")
    wait_until(ran)
    client.process.send_signal(number)
    client.process.wait(30)
    wait_until(lambda: has_ended(client.server))
    assert [call["tool"] for call in calls(kg)] == ["mcp__files__hang"]
    assert outcomes(kg) == ([] if number == signal.SIGKILL else ["unknown"])


def test_calls_that_were_sent_before_the_client_left_get_their_answers(kg):
    client = Client(kg)
    client.start(1, "echo")
    assert client.leave() == 0
    assert client.result(1) == (False, "{}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["files"], "Name the server's command"),
        (["a__b", "--", "true"], "cannot name a server"),
        (["files", "--wait", "soon", "--", "true"], "length of time"),
        (["files", "--", "no-such-server"], "Cannot start the server"),
        (["files", "--home", "nowhere", "--", "true"], "killgate init"),
    ],
)
def test_a_mistake_is_explained_on_stderr(kg, words, cause):
    done = kg("mcp", *words, code=2)
    assert (done.stdout, cause in done.stderr) == ("", True), done.stderr
