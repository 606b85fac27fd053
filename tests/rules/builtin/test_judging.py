"""Whether a loss is saved or stopped, and what it costs to ask."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from killgate.rules import builtin, command_patterns
from killgate.rules.tool_call import ToolCall

from support.unsaved_work import UnsavedWork


@pytest.fixture
def work(tmp_path):
    return UnsavedWork(tmp_path / "user").fill()


def test_only_what_a_save_can_make_good_is_let_through(work):
    with open(work.project / "huge.bin", "wb") as file:
        file.truncate(101_000_000)
    saved = ["rm -rf notes", "git reset --hard", "rm notes/papers", "git branch -D wip"]
    stopped = ["rm -rf notes/papers/", "rm -rf .git", "rm huge.bin", "rm -r $UNSET/src"]
    assert {match.then for line in saved for match in work.judge(line)} == {"save"}
    assert [match.then for line in stopped for match in work.judge(line)] == ["council"] * 4


@pytest.mark.parametrize(
    ("line", "answers"),
    [
        ("echo notes | parallel rm -r", ["save"]),
        ("parallel 'rm -r {}' ::: notes", ["save"]),
        ("parallel rm {.}.py ::: src/app.js", ["council"]),
        ("parallel wc -l ::: src/app.py README.md", []),
        ("git submodule foreach git reset --hard", ["council"]),
        ("git submodule foreach 'git pull && git status'", []),
        ("git bisect run pytest -x", []),
    ],
)
def test_what_parallel_and_git_start_is_judged(work, line, answers):
    assert [match.then for match in work.judge(line)] == answers


@pytest.mark.parametrize(
    ("line", "answers"),
    [
        ("git mv -f README.md src/app.py", ["save"]),
        ("git mv -f README.md plan.txt", ["save"]),
        ("git -C src mv -f util.py ../.env", ["save"]),
        ("git diff | patch -R -p1", ["save"]),
        ("xxd README.md .env", ["save"]),
        ("xxd -l 64 .env", []),
        ("git mv README.md plan.txt", []),
        ("git apply -R --check fix.patch", []),
        ("git diff --output new.patch", []),
        ("git merge done; git pull; git checkout no-such-branch", []),
        ("uniq -f 1 .env", []),
        ("gzip plan.txt; gzip -k .env; rm .env.gz", []),
        ("tar cf all.tar --remove-files data", []),
        ("mv plan.txt plan.bak; rm -f *.orig", []),
    ],
)
def test_a_less_usual_way_to_replace_a_file_is_saved_only_if_it_does(work, line, answers):
    assert sorted({match.then for match in work.judge(line)}) == answers


@pytest.mark.parametrize(
    ("line", "answers"),
    [
        ("npm publish --dry-run --no-dry-run", ["council"]),
        ("npm publish --dry-run --dry-run=false", ["council"]),
        ("npm publish --dry-run false", ["council"]),
        ("npm publish --dry-run=$MAYBE", ["council"]),
        ("kubectl delete ns shop --dry-run=client --dry-run=none", ["council"]),
        ("git clean -fdn --no-dry-run", ["save"]),
        ("git push -f --dry-run --no-dry", ["council"]),
        ("rsync -a --delete --dry-run --no-dry-run docs/ notes/", ["save"]),
        ("npm publish --dry-run=true --no-git-checks", []),
        ("git push -nf --no-verify", []),
    ],
)
def test_a_dry_run_that_is_taken_back_is_a_real_one(work, line, answers):
    assert [match.then for match in work.judge(line)] == answers


def test_the_stake_is_counted(work):
    assert work.judge("rm src/app.py .env README.md")[0].stake == "2 uncommitted files, 3 lines"


def test_a_group_or_one_rule_can_be_turned_off(work):
    line = "git reset --hard; git push -f; npm publish"
    assert [match.rule for match in work.judge(line, ["git"])] == ["publishing.package"]
    assert len(work.judge(line, ["git.force-push"])) == 2
    assert {"git", "git.force-push"} <= set(builtin.names())


def test_an_agents_own_file_tools_get_the_same_care(work):
    def answers(tool, **given):
        return [(match.rule, match.then) for match in work.judge_tool(tool, given)]

    assert answers("Write", file_path=".env") == [("files.overwrite", "save")]
    assert answers("write_file", file_path="../.bashrc") == [("files.overwrite", "council")]
    assert answers("Edit", file_path="src/app.py") == [("files.edit", "save")]
    assert answers("apply_patch", command="*** Delete File: .env") == [("files.delete", "save")]
    assert answers("Write", file_path="README.md") == answers("Read", file_path=".env") == []


def test_an_everyday_command_loads_no_rule(work):
    code = """if True:
        import sys
        from killgate.rules import builtin, tool_call
        line = "ls && git status; pytest -q 2>/dev/null | tail; npm test"
        builtin.judge(tool_call.ToolCall("Bash", {"command": line}, "/"))
        print([name for name in sys.modules if "builtin." in name or name == "subprocess"])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_a_project_under_dev_holds_files_and_not_devices(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as user:
        monkeypatch.setenv("HOME", user)
        work = UnsavedWork(Path(user)).fill()
        expected = {
            f"echo > {work.project}/.env": ["save"],
            f"cp README.md {work.project}/src/app.py": ["save"],
            f"echo > {user}/.bashrc": ["council"],
            f"rm -r {work.project}/$UNSET": ["council"],
            "cd /dev && echo > sda": ["council"],
            f"echo > {work.project}/new.txt 2> /dev/stderr": [],
        }
        assert {line: [match.then for match in work.judge(line)] for line in expected} == expected
        assert command_patterns.commands_of(ToolCall("Bash", {"command": f"> {user}/a"}, user))


def test_a_push_is_stopped_while_it_would_bring_a_file_of_secrets(work):
    work.sh("git add -f .env; git commit -qm config; git commit -qm later --allow-empty")
    assert [match.stake for match in work.judge("git push")] == ["the secrets in .env"]
    assert work.judge("git push origin done") == []
    work.sh("git update-ref refs/remotes/origin/main HEAD")
    assert work.judge("git push") == []
