"""The limits on agents' calls, just under and just past, with little memory and processor time."""

import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from killgate.core.errors import KillgateError
from killgate.engine.service.governed import this_process

from support import mcp_server
from support.council import all_yes, command_seat, says, yes
from support.hooks import event
from support.rules import rule

MB = 1 << 20
SEAT = command_seat("agreeable", "cat > /dev/null; " + says(yes()))
CASE = '{"tool": "read", "expect": "pass"}\n'
# What takes seconds, or could outlast the hook's deadline on a busy machine, needs the full form.
large = pytest.mark.skipif(not os.environ.get("FULL"), reason="only in `make reliability`")
LARGE = ("a hook's input", "words in a shell line", "cases in an exam", "rules", "a text to redact")


def capped(megabytes=256):
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MB, megabytes * MB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def sized(size, start, end):
    """A text of exactly this many bytes."""
    return start + "x" * (size - len(start) - len(end)) + end


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


def rules(count):
    return "".join(rule(f"rule {n}", "deny", tool="a", when=[f"a ~ 'x{n}'"]) for n in range(count))


def hook_call(size):
    start, end = event("Write", file_path="a.txt", content="HERE").split("HERE")
    return sized(size, start, end)


# The command, the content for a size, the largest size allowed, and a word of the refusal. The
# content goes in place of TEXT, or else to standard input and the file `input`.
LIMITS = {
    "a hook's input": ("hook claude", hook_call, 8_000_000, "8,000,000 bytes"),
    "words in a shell line": (
        "hook claude",
        lambda tens_of_thousands: event(command="echo" + " a" * 10_000 * tens_of_thousands),
        9,
        "100,000 words",
    ),
    "nesting in a shell line": (
        "hook claude",
        lambda depth: event(command="( " * depth + "ls" + " )" * depth),
        50,
        "nested",
    ),
    "nesting in arguments": ("decide x --tool read --args TEXT", nested, 64, "64 deep"),
    "a tool's name": ("decide x --tool TEXT", lambda size: sized(size, "read", ""), 200, "200"),
    "context": ("decide x --context input", lambda size: "x" * size, MB, "1 MB"),
    "a line for explain": (
        "explain --calls input",
        lambda size: sized(size, '{"tool": "read", "args": {"a": "', '"}}'),
        8_000_000,
        "8,000,000 bytes",
    ),
    "cases in an exam": ("exam input --dry-run", lambda count: CASE * count, 10_000, "10,000"),
    "a case in an exam": (
        "exam input --dry-run",
        lambda size: sized(size, '{"tool": "read", "expect": "pass", "context": "', '"}'),
        MB,
        "1 MB",
    ),
    "rules": ("apply", rules, 1000, "1,000"),
    "a condition": (
        "apply",
        lambda size: rule("a", "deny", when=sized(size, "a == '", "'")),
        1000,
        "1,000",
    ),
    "repeats in a pattern": (
        "apply",
        lambda count: rule("a", "deny", when=f"a ~ 'x{{{count}}}'"),
        100_000,
        "repeats too much",
    ),
    "calls in a rate limit": (
        "apply",
        lambda count: rule("a", "allow", tool="a", limit=f"{count}/1h"),
        1_000_000,
        "1,000,000",
    ),
    "a text to redact": ("redact --matching TEXT", lambda size: "x" * size, 20_000, "20000"),
}


@pytest.mark.parametrize(
    "limit", [pytest.param(name, marks=[large] if name in LARGE else []) for name in LIMITS]
)
def test_input_is_taken_up_to_its_limit_and_refused_past_it(bare, limit):
    command, content_of, largest, told = LIMITS[limit]
    kg = bare.init(SEAT + rule("reads", "allow", tool="read*"))

    def run(size, code):
        content = content_of(size)
        (kg.home / "killgate.toml" if command == "apply" else Path("input")).write_text(content)
        words = [content if word == "TEXT" else word for word in command.split()]
        return kg(*words, input=content, operator=True, preexec_fn=capped, code=code)

    run(largest, code=0)
    assert told in run(largest + 1 + largest // 5000, code=2).stderr


@pytest.mark.parametrize(
    ("field", "largest", "told"),
    [("arguments", MB - 100, "1 MB"), pytest.param("_meta", 64 * MB - 200, "64 MB", marks=large)],
)
def test_an_mcp_message_is_passed_up_to_its_limit_and_refused_past_it(kg, field, largest, told):
    def line(number, size):
        method = "tools/call" if field == "arguments" else "ping"
        params = {"name": "echo", field: {"a": "x" * size}}
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    server = (sys.executable, "-S", mcp_server.__file__)
    lines = f"{line(1, largest)}\n{line(2, largest + 200)}\n"
    done = kg("mcp", "files", "--", *server, input=lines, preexec_fn=partial(capped, 512), code=0)
    answers = {answer["id"]: answer for answer in map(json.loads, done.stdout.splitlines())}
    assert not answers[1]["result"].get("isError")
    assert told in json.dumps(answers[2])


@large
@pytest.mark.parametrize(
    ("files", "size", "told"), [(1, 99_990_000, "100 MB"), (19_990, 1, "20,000")]
)
def test_work_is_saved_up_to_the_limit_and_past_it_needs_a_person(kg, files, size, told):
    def add(names):
        for name in names:
            with open(f"project/drafts/{name}", "wb") as file:
                file.truncate(size)

    subprocess.run(["git", "init", "-q", "project"], check=True)
    Path("project/drafts").mkdir()
    deleting = event(folder=os.path.abspath("project"), command="rm -r drafts")
    add(range(files))
    kg("hook", "claude", input=deleting, preexec_fn=capped, code=0)
    [save] = kg.json("undo")["saves"]
    os.rename("project/drafts", "deleted")
    kg("undo", save["id"], preexec_fn=capped, code=0)
    assert sum(path.stat().st_size for path in Path("project/drafts").iterdir()) == files * size
    add(range(files, files + 1 + files // 1000))
    assert told in kg("hook", "claude", input=deleting, preexec_fn=capped, code=2).stderr


@large
def test_a_pattern_that_would_take_years_stops_the_call_at_every_door(bare):
    kg = bare.init(rule("slow", "deny", tool="*", when="a ~ '^(x|xx|x+)+y'"))
    arguments = {"a": "x" * 5000 + "!y"}
    assert "slow" in kg("hook", "claude", input=event("t", **arguments), code=2).stderr
    asking = ("decide", "x", "--tool", "t", "--args", json.dumps(arguments))
    assert "slow" in kg(*asking, preexec_fn=capped, code=77).stdout


def test_a_transcript_larger_than_memory_gives_the_seats_its_start_and_end(bare):
    def said(text):
        return json.dumps({"type": "user", "message": {"content": text}}).encode() + b"\n"

    seat = command_seat("reader", f"cat > {Path.cwd()}/seen; " + says(yes()))
    kg = bare.init(seat + rule("deploys", "council", command="deploy"))
    with open("transcript.jsonl", "wb") as file:
        file.write(said("the first request"))
        file.seek(1000 * MB)
        file.write(b"\n" + said("the last request"))
    call = json.loads(event(command="deploy")) | {"transcript_path": f"{Path.cwd()}/{file.name}"}
    kg("hook", "claude", input=json.dumps(call), preexec_fn=capped, code=0)
    seen = Path("seen").read_text()
    assert "the first request" in seen and "the last request" in seen


@large
def test_an_mcp_connection_holds_500_calls_and_refuses_the_next(kg):
    server = (sys.executable, "-S", mcp_server.__file__)
    proxy = kg.start("mcp", "files", "--wait", "10m", "--", *server, stdin=subprocess.PIPE)
    for number in range(1, 502):
        params = {"name": "write", "arguments": {"number": number}}
        print(
            json.dumps({"id": number, "method": "tools/call", "params": params}), file=proxy.stdin
        )
    proxy.stdin.flush()
    answer = json.loads(proxy.stdout.readline())
    assert answer["id"] == 501 and "500 calls are waiting" in str(answer)
    # A cap would count the threads' unused stacks.
    assert psutil.Process(proxy.pid).memory_info().rss < 256 * MB


@large
def test_256_actions_run_at_once_and_the_next_is_refused_if_none_of_them_ends(world):
    def start(number):
        return world.decide(f"post {number}", all_yes(), runner=this_process())

    running = [start(number) for number in range(256)]
    assert all(decision.may_run for decision in running)
    world.clock.advance(30)
    with pytest.raises(KillgateError, match="256 actions"):
        start(256)
    world.service.finish(running[0], "done")
    assert start(256).may_run


def test_a_grant_lasts_up_to_a_week(make_world):
    world = make_world(rule("payments", "ask", tool="pay"))
    name = world.service.authorize_call("pay", {}, scope="main", agent="ann").escalation
    with pytest.raises(KillgateError, match="lasts up to 7"):
        world.approve(name, grant_seconds=7 * 86_400 + 1)
    assert world.approve(name, grant_seconds=7 * 86_400).status == "approved"
