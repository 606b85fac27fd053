"""Destructive lines are really run in a scratch project, and then undone."""

import os
import resource
import signal
import time
from pathlib import Path

import pytest

from killgate.rules import builtin
from killgate.rules.saves import restoring, storage
from killgate.rules.saves.at_risk import COPY, AtRisk, SaveError

from support.unsaved_work import UnsavedWork

LINES = [
    "rm -rf notes",
    "rm -r src docs",
    "rm -rf ./*",
    "cd notes && rm -f *.md latest",
    "cd build || true; rm -rf *",
    "[ -d build ] && cd build; rm -rf *",
    'd=notes; [ -n "$NOT_SET" ] && d=dist; rm -rf $d',
    "rm -rf [^a]*",
    "rm -rf [[:lower:]]*",
    "bash -O extglob -c 'rm -rf !(src|docs)'",
    "GLOBIGNORE=x; rm -f *env",
    "shopt -s globstar; rm **/README.md **/**/app.py",
    "find . -name '*.md' -delete",
    "find src -type f -print0 | xargs -0 rm",
    "echo x > .env",
    "cp README.md src/app.py",
    "date | tee .env notes/ideas.md",
    "truncate -s 0 data/app.db",
    "dd if=/dev/zero of=data/app.db count=1",
    "sed -i s/own/x/ notes/ideas.md .env",
    "chmod -R 777 notes",
    "rm -r notes && echo x > notes",
    "mv notes old && rm -rf old",
    "python3 -c \"import shutil; shutil.rmtree('notes')\"",
    "git reset --hard",
    "git reset --hard HEAD~1",
    "git reset --hard wip",
    "git checkout -- .",
    "git checkout HEAD -- src",
    "git checkout -f wip",
    "git restore --staged --worktree .",
    "git rm -rf src",
    "git clean -fdx",
    "git add -A && git reset --hard",
    "git reset --hard && git clean -fd",
    "git diff src/app.py | git apply -R",
    "git diff --output .env",
    "git log --output=plan.txt",
    "uniq -f 1 README.md .env",
    "git reflog delete 'stash@{1}'",
    "git update-ref -d refs/stash",
    "git stash clear",
    "git stash drop 'stash@{1}'",
    "git branch -D wip",
    "git branch -f wip main",
    "git branch -M wip",
    "git branch -M done wip",
    "git branch -C done wip",
    "git checkout -B wip",
    "git switch -C wip done",
    "git tag -d draft",
]


@pytest.fixture
def work(tmp_path):
    return UnsavedWork(tmp_path / "user").fill()


def save(work, line):
    return storage.save(work.home, builtin.at_risk(work.judge(line)), line, "claude-1")


@pytest.mark.parametrize("line", LINES)
def test_undo_puts_everything_back_even_after_git_collects_garbage(work, line):
    before = work.state()
    save_id = save(work, line)
    work.sh(line)
    work.sh("git reflog expire --expire=now HEAD $(git branch --format='%(refname)')")
    work.sh("git gc -q --prune=now")
    assert work.state() != before
    restoring.restore(work.home, save_id)
    assert work.state() == before


@pytest.mark.parametrize(
    "line",
    [
        "git stash -a && git stash drop",
        "git add -f .env && git reset --hard",
        "rm .gitignore; git clean -fd",
        "echo > .gitignore; git stash -u; git stash drop",
        "echo notes >> .gitignore; git clean -fdX",
        "ln -s data zz && rm -rf zz/* zz",
        "ln -s data zz; cd zz && rm -f ?pp.db; rm ../zz",
        "ln -s data zz && find zz/ -type f -delete; rm zz",
        "ln -s .env zz && cp README.md zz; rm zz",
        "mv plan.txt plan.bak; rm *.bak",
        "mv data old; rm old/ap?.db; rmdir old",
        "git mv src/app.py app.py; rm app.py",
        "gzip plan.txt && rm plan.txt.gz",
        "gzip plan.txt && gunzip plan.txt.gz && gzip -r data && rm -f data/*.gz",
        "tar cf all.tar --remove-files data && rm all.tar",
        "tar c --remove-files data > /dev/null",
        "tar cf /dev/null --remove-files data",
    ],
)
def test_what_an_earlier_part_of_the_line_puts_in_harms_way_is_saved(work, line):
    def files():
        state = work.state()
        del state["git"]
        state.pop(str(work.project / ".gitignore"), None)  # which is committed
        return state

    before = files()
    save_id = save(work, line)
    work.sh(line)
    assert files() != before
    restoring.restore(work.home, save_id)
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        "git checkout -q keys",
        "git switch -",
        "git merge keys",
        "git rebase keys",
        "git cherry-pick keys",
        "git pull . keys",
    ],
)
def test_an_ignored_file_that_git_would_replace_is_saved(work, line):
    work.sh("""
        git stash -qu; git switch -qc keys; git add -f .env; git commit -qm keys; git switch -q main
        echo mine > .env
    """)
    save_id = save(work, line)
    work.sh(line)
    assert work.sh("cat .env") != "mine\n"
    restoring.restore(work.home, save_id)
    assert work.sh("cat .env") == "mine\n"


def test_undo_puts_a_stash_back_in_its_place_under_later_ones(work):
    before = work.sh("git stash list --format=%H")
    save_id = save(work, "git stash drop 'stash@{1}'")
    later = work.sh("git stash drop -q 'stash@{1}'; git stash -q; git rev-parse stash")
    restoring.restore(work.home, save_id)
    assert work.sh("git stash list --format=%H") == later + before


@pytest.mark.parametrize("line", ["git reset --hard", "git checkout .", "git rm -rf plan.txt"])
def test_undo_keeps_a_file_marked_as_to_be_added(work, line):
    before = work.sh("git add -N plan.txt; git status --short; cat plan.txt")
    save_id = save(work, line)
    work.sh(line)
    restoring.restore(work.home, save_id)
    assert work.sh("git status --short; cat plan.txt") == before


def test_undo_first_saves_what_it_overwrites(work):
    save_id = save(work, "git reset --hard HEAD~1")
    work.sh("git reset --hard HEAD~1; echo later > src/app.py; git commit -qam later; date >run.sh")
    later = work.state()
    restoring.restore(work.home, restoring.restore(work.home, save_id).overwritten)
    assert work.state() == later


def test_undo_says_when_it_takes_later_commits_off_a_branch(work):
    save_id = save(work, "git reset --hard HEAD~1")
    work.sh("git reset --hard HEAD~1")
    restored = restoring.restore(work.home, save_id)
    assert restored.warnings == []
    assert "src/app.py" in restored.save.contents and "branch main" in restored.save.contents
    work.sh("git commit -qam one; git commit -q --allow-empty -m two")
    [warning] = restoring.restore(work.home, save_id).warnings
    assert "2 later commits off branch main" in warning


def test_no_link_is_followed_out_of_the_project(work):
    what = AtRisk(str(work.project))
    what.paths[str(work.project / "notes/papers/taxes.pdf")] = COPY
    with pytest.raises(SaveError, match="outside the project"):
        storage.save(work.home, what, "rm", "claude-1")
    save_id = save(work, "rm data/app.db")
    work.sh("rm -r data; ln -s ../Documents data")
    with pytest.raises(SaveError, match="is now a link"):
        restoring.restore(work.home, save_id)
    assert os.listdir(work.user / "Documents") == ["taxes.pdf"]


@pytest.mark.parametrize("syncs", range(4))
def test_a_killed_save_is_whole_or_absent(work, syncs):
    save(work, "rm .env")
    before = work.state()
    child = os.fork()
    if not child:
        left = iter(range(syncs, -1, -1))
        os.fsync = lambda _: next(left) or os.kill(os.getpid(), signal.SIGKILL)
        try:
            save(work, "rm -r notes")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    saves = storage.listed(work.home)
    assert len(saves) == (2 if syncs == 3 else 1)
    work.sh(saves[0].command)
    restoring.restore(work.home, saves[0].id)
    assert work.state() == before
    storage.prune(work.home)
    assert len(os.listdir(work.home / "saves")) == len(saves)


def test_undoing_again_leaves_no_trace_of_an_undo_that_was_killed(work):
    before = work.state()
    save_id = save(work, "rm .env")
    work.sh("rm .env")
    child = os.fork()
    if not child:
        Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        try:
            restoring.restore(work.home, save_id)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    restoring.restore(work.home, save_id)
    assert work.state() == before


def test_a_save_that_cannot_be_written_leaves_nothing(work):
    (work.project / ".env").write_bytes(b"x" * 100_000)
    what, limits = builtin.at_risk(work.judge("rm .env")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(SaveError, match="Nothing was saved"):
            storage.save(work.home, what, "rm .env", "claude-1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(work.home / "saves") == []


def test_only_saves_over_a_day_old_make_room_and_none_outlives_two_weeks(work, monkeypatch):
    save(work, "rm .env")
    monkeypatch.setattr(storage, "MAX_TOTAL_BYTES", storage.listed(work.home)[0].size + 10)
    with pytest.raises(SaveError, match="last day's saves"):
        save(work, "rm .env")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 2 * 86_400)
    newer = save(work, "rm .env")
    assert [one.id for one in storage.listed(work.home)] == [newer]
    monkeypatch.setattr(time, "time", lambda: now + 15 * 86_400)
    storage.prune(work.home)
    assert storage.listed(work.home) == []
