"""Seeded traffic through the relay: nothing forbidden gets through, and the rest is untouched."""

import io
import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from killgate.agents.mcp_gate import ConnectionGate
from killgate.agents.mcp_relay import LineWriter, McpRelay
from killgate.core.home import Home
from killgate.engine.service.governed import Governed

from support.council import table

POLICY = (
    table("[rules]", name="all", tool="*", then="allow")
    + table("[rules]", name="no wiping", tool="*__wipe", then="deny")
    + table("[rules]", name="small", tool="*__pay", when=["n > 9"], then="deny")
    + table("agents", max_halts=1000, max_repeats=1000)
)
PIECES = [
    *(b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b" ", b"[", b"]", b"{", b"}", b",", b'"', b"\\"),
    *(b'"method":"ping",', b'"METHOD":"tools/call",', b'"id":null,', b'"name":"wipe",'),
    *(b'"name":"pay",', b'"n":1,', b'"n":900,', b'"Arguments":{"n":900},', b'"params":{},'),
]

ODD_VALUES = [
    *("1.0", "1E+2", "-0", "0.10", "123456789012345678901234567890", "true", "null", '""'),
    *('"é\u2028😀"', r'"\u00e9\ud83d\ude00"', r'"a\/b\n\u0000"', r'"{\"id\": 1}"'),
]
RESULT_KEYS = ("content", "isError", "tools", "nextCursor", "message")


class Lines(io.BytesIO):
    """Keeps what it is sent, and lets the test answer some of it at once."""

    def __init__(self, on_line=lambda line: None):
        self.lines, self._on_line = [], on_line

    def write(self, line):
        self.lines.append(line)
        self._on_line(line)


def mangled(chance, line):
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        openings = [place + 1 for place, byte in enumerate(line) if byte in b"{,"]
        place = chance.choice(openings) if openings and chance.random() < 0.7 else 0
        place = place or chance.randrange(len(line) + 1)
        line = chance.choice(
            [
                line[:place] + chance.choice(PIECES) + line[place:],
                line[:place] + chance.choice(PIECES) + line[place:],
                line[:place] + line[place + 1 :],
                b"[%b]" % line,
                b'{"method":"n","params":\r%b\r}' % line,
            ]
        )
    return line + b"\n"


def client_line(chance, number):
    params = {"name": chance.choice(["wipe", "pay"]), "arguments": {"n": chance.choice([1, 900])}}
    message = chance.choice(
        [
            {"id": number, "method": "tools/call", "params": params},
            {"id": number, "method": "tools/call", "params": params},
            {"id": number, "method": "ping"},
            {"method": "notifications/cancelled", "params": {"requestId": number - 1}},
        ]
    )
    return mangled(chance, json.dumps(message).encode())


def as_servers_read(line):
    """Every message that some careless server might find in a line."""
    for order in (list, reversed):
        decoder = json.JSONDecoder(
            strict=False,
            object_pairs_hook=lambda pairs, order=order: {k.lower(): v for k, v in order(pairs)},
        )
        for part in (line, *line.splitlines()):
            with suppress(ValueError):
                value, _ = decoder.raw_decode(part.decode("utf-8-sig", "ignore").strip())
                yield from value if isinstance(value, list) else [value]


@pytest.mark.parametrize("seed", range(3))
def test_nothing_forbidden_gets_through_and_no_request_is_answered_twice(make_world, seed):
    chance = random.Random(seed)

    def answer_a_listing(line):
        if b'"killgate-' in line:
            answer = {"id": json.loads(line)["id"], "result": {"tools": []}}
            relay.from_server(json.dumps(answer).encode())

    client, server = Lines(), Lines(answer_a_listing)
    with Governed(Home(make_world(POLICY).home.path)) as service:
        gate = ConnectionGate(service, "x", scope="fleet", warn=lambda message: None)
        relay = McpRelay(gate, client=LineWriter(client), server=LineWriter(server))
        sent, answered = [], 0
        for number in range(1000, 1300):
            sent.append(client_line(chance, number))
            relay.from_client(sent[-1])
            if chance.random() < 0.3:
                relay.await_work()
                for line in server.lines[answered:]:
                    message = next(as_servers_read(line), {})
                    if isinstance(message, dict) and "id" in message:
                        answer = json.dumps({"id": message["id"], "result": {}}).encode()
                        relay.from_server(mangled(chance, answer))
                answered = len(server.lines)
        relay.await_work()
        relay.close("the test is over")
        relay.await_work()

    assert {line for line in server.lines if b'"killgate-' not in line} <= set(sent)
    read = [message for line in server.lines for message in as_servers_read(line)]
    calls = [message["params"] for message in read if message.get("method") == "tools/call"]
    assert len(calls) > 20
    for call in calls:
        assert call["name"] != "wipe"
        assert call["name"] != "pay" or call["arguments"]["n"] <= 9
    answers = [json.loads(line.decode(errors="replace")) for line in client.lines]
    counts = Counter(one.get("id") for one in answers if isinstance(one, dict))
    assert max(counts[number] for number in range(1000, 1300)) == 1


def any_json(chance, depth=0):
    """JSON text that would change if it were read and written again."""
    if depth < 4 and chance.random() < 0.4:
        items = [any_json(chance, depth + 1) for _ in range(chance.randint(0, 3))]
        if chance.random() < 0.5:
            return f"[ {' ,'.join(items)}]"
        return spelt(chance, {f"k{place}": item for place, item in enumerate(items)})
    return chance.choice(ODD_VALUES)


def spelt(chance, fields):
    """An object of these JSON texts, in any order and with any spacing."""
    gap = chance.choice(["", " ", "\t "])
    pairs = [f'{gap}"{key}"{gap}:{gap}{text}' for key, text in fields.items()]
    return "{" + ",".join(chance.sample(pairs, len(pairs))) + gap + "}"


@pytest.mark.parametrize("seed", range(3))
def test_sound_messages_pass_byte_for_byte_in_both_directions(make_world, seed):
    chance = random.Random(seed)

    def answer_a_listing(line):
        if b'"killgate-' in line:
            answer = {"id": json.loads(line)["id"], "result": {"tools": []}}
            relay.from_server(json.dumps(answer).encode())

    def passes(send, receiver, **fields):
        ending = chance.choice(["\n", "\r\n", " \n"])
        line = (spelt(chance, {"jsonrpc": '"2.0"', **fields}) + ending).encode()
        send(line)
        relay.await_work()
        assert receiver.lines[-1:] == [line]

    client, server = Lines(), Lines(answer_a_listing)
    with Governed(Home(make_world(POLICY).home.path)) as service:
        gate = ConnectionGate(service, "x", scope="fleet", warn=lambda message: None)
        relay = McpRelay(gate, client=LineWriter(client), server=LineWriter(server))
        to_server, to_client = (relay.from_client, server), (relay.from_server, client)
        for number in range(100):
            name = chance.choice([f"{number}", f"-{number}", f'"\\u00e9{number}"'])
            arguments = spelt(chance, {"x": any_json(chance), "number": str(number)})
            params = spelt(chance, {"name": '"r\\u0065ad"', "arguments": arguments})
            method = chance.choice(['"tools/call"', '"tools\\/call"', '"tools/list"', '"other"'])
            passes(*to_server, id=name, method=method, params=params)
            passes(*to_client, id=name, method='"roots/list"', params=any_json(chance))
            passes(*to_server, id=name, result=any_json(chance))
            for side in (to_server, to_client):
                passes(*side, method='"notifications/progress"', params=any_json(chance))
            content = spelt(chance, {key: any_json(chance) for key in RESULT_KEYS})
            outcome = chance.choice(["result", "error"])
            passes(*to_client, id=name, **{outcome: chance.choice([content, any_json(chance)])})
