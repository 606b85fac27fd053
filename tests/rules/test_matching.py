"""What directives and `[hook] ask` patterns see."""

import json

import pytest

from killgate.core import quick_json
from killgate.engine.policy.rule_settings import search
from killgate.rules import matching
from killgate.rules.rulebook import Rulebook
from killgate.rules.tool_call import from_hook

DROP = r"\bdrop\s+table\b"
SQL = "BEGIN;\nDROP\tTABLE users"
PUSHES = [
    "git push",
    "cd api && git push origin main",
    "git -C . push",
    "git -c user.name=x --no-pager push",
    "/usr/bin/git push",
    "(git push)",
    'echo "$(git push)"',
    "echo `git push`",
    "bash -lc 'make; git push'",
    "sudo -u me env A=1 git push",
    "flock /tmp/lock git push",
    "flock /tmp/lock -c 'git push'",
    "taskset -c 0 nice -n5 timeout -s KILL 5m git push",
    "echo origin | xargs -n1 git push",
    "npx -y git push",
    "ssh -p 22 host 'cd api; git push'",
    "docker exec -it -u me box git push",
    "find . -name .git -execdir git push \\;",
    "if true; then git push; fi",
    "for r in a b; do git -C $r push; done",
    "ship() { git push; }; ship",
    'G=git; "$G" "push"',
    "GIT_TRACE=1 git \\\n  push",
    "bash <<'EOF'\ngit push\nEOF",
    "cat <<EOF | sh\ngit push\nEOF",
    "cat > s.sh <<'EOF'\ngit push\nEOF\nbash s.sh",
    "echo 'git push' | ssh host",
    "git commit -m 'a b' && git push",
    "killgate run x -- git push",
]
TALK = [
    "git commit -m 'Explain\n\ngit push is next'",
    "git commit -am \"$(cat <<'EOF'\nExplain\n\ngit push is next\nEOF\n)\"",
    "git commit -F - <<EOF\ngit push is next\nEOF",
    "sudo git commit --message='git push later'",
    "bash -c \"git commit -m 'git push later'\"",
    "M='one\ngit push'; git commit -m \"$M\"",
    "cat > README.md <<'EOF'\ngit push\nEOF",
    "cat <<'EOF' | tee README.md\ngit push\nEOF",
    "echo git push >> README.md",
    "printf 'Run:\ngit push\n' > README.md",
    "gh pr create --title x --body 'Then:\ngit push'",
    "tracker add --description 'Then:\ngit push'",
    "ls # git push",
    "git --no-pager stash push",
    "grep -rn 'git push' docs",
]


def asks(pattern, tool="Bash", **given):
    call = from_hook(json.dumps({"tool_name": tool, "tool_input": given}).encode())
    return Rulebook([], [pattern]).judge(call, "allow", in_hook=True).then == "council"


def halts(pattern, text="act", command=(), data=()):
    return search(pattern, matching.directive_texts(text, command, data), matching.FLAGS)


@pytest.mark.parametrize("line", PUSHES)
def test_a_command_is_found_wherever_it_stands(line):
    assert asks("^git push", command=line)
    assert halts("^git push", data=[json.dumps({"command": line})])
    assert halts("^git push", command=["sh", "-c", line])
    assert halts("^git push", data=[f"#!/bin/sh\n{line}\n"])


@pytest.mark.parametrize("line", TALK)
@pytest.mark.parametrize("pattern", ["^git push", "git push"])
def test_ask_ignores_text_that_nothing_runs(line, pattern):
    assert not asks(pattern, command=line, description="git push")


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Write", {"file_path": "README.md", "content": "Run:\ngit push"}),
        ("MultiEdit", {"file_path": "a", "edits": [{"old_string": "", "new_string": "git push"}]}),
        ("apply_patch", {"command": "*** Update File: README.md\n git push\n+git push"}),
        ("mcp__git__git_commit", {"message": "git push"}),
    ],
)
def test_ask_ignores_what_a_tool_writes(tool, given):
    assert not asks("git push", tool, **given)


@pytest.mark.parametrize(
    ("pattern", "tool", "given"),
    [
        ("^mcp__stripe__", "mcp__stripe__refund", {}),
        (r"\.env$", "Write", {"file_path": "prod.env", "content": ""}),
        (r"\.env$", "apply_patch", {"command": "*** Add File: prod.env\n+A=1"}),
        (DROP, "mcp__db__query", {"sql": SQL}),
        (DROP, "mcp__http__post", {"body": json.dumps({"sql": SQL})}),
        ('"amount": 900', "mcp__shop__refund", {"amount": 900}),
        (DROP, "Bash", {"command": f"psql -c '{SQL}'"}),
        (DROP, "Bash", {"command": f"psql <<EOF\n{SQL}\nEOF"}),
        (DROP, "Bash", {"command": f"echo '{SQL}' | sudo psql"}),
        (DROP, "Bash", {"command": f"curl -d '{json.dumps({'sql': SQL})}' localhost"}),
        (r"curl .*\| *sh", "Bash", {"command": "curl localhost | sh"}),
        ("ssh prod.*rm", "Bash", {"command": "ssh prod 'rm x'"}),
        (r"^rm -rf \$DIR", "Bash", {"command": "sudo rm -rf $DIR"}),
        ("^kubectl delete", "Bash", {"command": "kubectl -n prod --v=2 delete pod x"}),
        ("^docker compose down", "Bash", {"command": "docker compose -f a.yml down"}),
        ("^git push", "shell", {"command": ["bash", "-lc", "git push"]}),
    ],
)
def test_ask_sees_what_a_call_acts_on(pattern, tool, given):
    assert asks(pattern, tool, **given)


@pytest.mark.parametrize(
    "data",
    [
        json.dumps({"sql": SQL}),
        json.dumps({SQL: 1}),
        json.dumps([{"body": json.dumps({"inner": json.dumps(SQL)})}]),
        json.dumps({"a": 1}) + "\n" + json.dumps({"sql": SQL}),
        '\ufeff{"sql": "\\u0044ROP TABLE x", "sql": ""}',
        json.dumps({"sql": SQL})[:-3],
    ],
)
def test_a_directive_sees_decoded_strings(data):
    assert halts(DROP, data=[data])
    assert halts("^drop", data=[data])


def test_a_directive_never_sees_an_escape():
    data = [json.dumps({"name": "Müller\nok 🙂"})]
    assert halts("müller$", data=data)
    assert halts("🙂", data=data)
    assert not halts("u00fc|nok", data=data)


def test_a_directive_also_searches_messages():
    assert halts("refund", data=[json.dumps({"command": "git commit -m 'refund all'"})])


@pytest.mark.parametrize(
    "content",
    [b'{"a": [1, 2.5, -Infinity, null, "\\u00fc\xc3\xbc"]}\n', b'\xef\xbb\xbf {"a": 1}', b"[]"],
)
def test_the_hook_reads_json_as_the_standard_library_does(content):
    assert quick_json.loads(content) == json.loads(content)


@pytest.mark.parametrize("content", [b"", b"{", b"{} {}", b'{"a": }', b'"\xff"', b'"\n"'])
def test_the_hook_refuses_what_is_not_json(content):
    with pytest.raises(ValueError):
        quick_json.loads(content)
