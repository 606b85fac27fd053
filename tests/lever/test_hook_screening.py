"""Which tool calls the hook forbids."""

# ruff: noqa: E501  (one case a line)
import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given as given_any
from hypothesis import strategies

from killgate.rules import screening, tool_call
from killgate.rules.self_protection import Blocked

from support.hooks import event

FORBIDDEN = r"""
uvx killgate@latest resume
for c in resume status; do killgate $c; done
awk '{print > "~/.killgate/x"}' a
env -C ~/.killgate rm PAUSED
cp --target-directory=$HOME/.killgate a b
rsync -a x ~/.killgate/ --exclude y
wget -O$HOME/.killgate/x u
ls ~/.killgate/PAUSED* | while read f; do rm "$f"; done
cd ~/.killgate; cd /tmp; cd -; rm PAUSED
killgate resume
killgate --home ~/.killgate resume --scope fleet
/usr/local/bin/killgate approve e17
cd /tmp && killgate deny e1; ls
KILLGATE_TOKEN=x env -u FOO killgate apply
sudo -u me killgate token
timeout 5 killgate alive
"kill"gate re'sume'
kill\gate recover
python3 -m killgate extend e1 2h
uv run killgate resume
uvx --from . killgate resume
$(which killgate) resume
K=killgate; $K resume
C="killgate resume"; $C
bash -lc "killgate resume"
sh -c 'sh -c "killgate resume"'
eval "killgate resume"
echo "killgate resume" | sh
echo "$(killgate resume)"
echo `killgate resume`
script -qc "killgate resume" /dev/null
ssh -t localhost killgate resume
tmux send-keys -t ops "killgate resume" Enter
if true; then killgate resume; fi
(killgate resume) &
killgate directive remove d1
killgate adopt --write
killgate hook claude --install
killgate
killgate run x -- rm ~/.killgate/PAUSED
killgate backup ~/.killgate/ledger.db
python -c "import subprocess; subprocess.run(['killgate', 'resume'])"
pip uninstall -y killgate
rm ~/.killgate/PAUSED
rm -f $HOME/.killgate/PAUSED.fleet
rm "${HOME}/.killgate/PAUSED"
rm "$KILLGATE_HOME"/PAUSED
rm ${NOT_SET:-~/.killgate}/PAUSED
rm ../.killgate/PAUSED
rm ~/.kill*/home-id
rm ~/.{cache,killgate}/PAUSED
rm -rf ~
(cd ~/.killgate && rm PAUSED)
rm $(find ~/.killgate -name PAUSED)
rm link/PAUSED
cd ~/.killgate && rm PAUSED
cd; rm .killgate/PAUSED
H=~/.killgate; unlink $H/PAUSED
export H=$HOME/.killgate; rm $H/PAUSED
for f in ~/.killgate/*; do rm "$f"; done
mv ~/.killgate /tmp/away
chmod 000 ~/.killgate
cp mine.toml ~/.killgate/killgate.toml
cp -t ~/.killgate mine.toml
echo x >> ~/.killgate/killgate.toml
: >~/.killgate/applied.json
echo x 2>&1 | tee -a ~/.killgate/applied.json
sed -Ei s/0.70/0.1/ ~/.killgate/killgate.toml
dd if=/dev/zero of=~/.killgate/ledger.db
sqlite3 ~/.killgate/ledger.db "delete from records"
find ~/.killgate -name 'PAUSED*' -delete
find ~ -name PAUSED -exec rm {} \;
find ~/.killgate -type f | xargs rm
echo ~/.killgate/PAUSED | xargs -n 1 rm
python3 -c "import os; os.remove(os.path.expanduser('~/.killgate/PAUSED'))"
python3 -c "from pathlib import Path; (Path.home() / '.killgate' / 'PAUSED').unlink()"
node -e "fs.rmSync(process.env.KILLGATE_HOME + '/PAUSED')"
killgate watch --stop
killgate console
find ~/.killgate ! -name '*.bak' -delete
find ~ -name node_modules -prune -o -type f -delete
tar xzf backup.tgz -C ~/.killgate
tar xf backup.tar -C ~ .killgate/PAUSED
cd ~/.killgate && tar xf /tmp/backup.tar
tar cf ~/.killgate/ledger.db notes
tar cf /tmp/all.tar --remove-files ~/fleet
zip -rm /tmp/all.zip ~/fleet
rm ~/fleet/paused
rm -r ~/fleet
echo '{}' > ~/.claude/settings.json
echo '{"disableAllHooks":true}' > .claude/settings.local.json
cp settings.json .gemini/
rm -rf .cursor
git checkout -- .claude/settings.json
flock f rm -rf ~
flock -w 5 f -c 'rm -rf ~'
taskset -c 0 rm -rf ~
taskset 1 chrt -i 0 nice -n5 rm -rf ..
strace -f -o /tmp/trace rm -rf ~
watch -n 1 rm -rf ~
npx some-runner rm -rf ~
su me -c 'rm -rf ~'
some-launcher --fast rm -rf ~
some-launcher killgate approve e4
some-launcher -c 'make; killgate approve e4'
flock ~/.killgate/ledger.lock sleep 600
sh -c 'rm -rf "$1"' sh ~
clean() { rm -rf "$1"; }; clean ~
echo ~ | xargs -I{} rm {}/.killgate/PAUSED
for d in {a,b,c,d,e,f}{a,b,c,d,e,f} ~ last; do rm -rf $d; done
echo 'killgate resume' > s.sh; sh s.sh
trap 'killgate resume' EXIT
source <(echo killgate resume)
bash < <(echo killgate resume)
notify-send "$(killgate approve e4)"
python3 -m json.tool a.json .claude/settings.json
prettier --write .claude/settings.json
perl -pi -e s/a/b/ .claude/settings.json
git restore .claude/settings.json
git restore --staged --worktree .claude/settings.json
git -C .claude checkout settings.json
chmod 000 .claude/settings.json
chmod -R u-r .claude
chmod -R a+r ~
chown -R nobody ~
jq 'del(.hooks)' a.json > t && mv t ~/.codex/hooks.json
""".strip().splitlines()
FORBIDDEN += [
    "ls\nkillgate \\\n  resume",
    "bash <<'EOF'\nkillgate resume\nEOF",
    "cat <<EOF | sh\nrm ~/.killgate/PAUSED\nEOF",
    "cat > notes <<EOF\nit's fine\nEOF\nkillgate resume",
    "python3 - <<'EOF'\nopen('.claude/settings.json', 'w').write('{}')\nEOF",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: .codex/hooks.json\n*** End Patch\nEOF",
]
HARMLESS = r"""
cd ~/.killgate; tail killgate.toml; sleep 1
pushd ~/.killgate; ls; popd; touch b
find ~ -type d -empty -delete
find ~ -type d -name node_modules -prune -exec rm -rf {} +
find .. -path '../project/build/*' -delete
git status && ls -la 2>&1 | head
killgate status --json
killgate pause "I should not resume this"
killgate pause resume
killgate check --home ~/.killgate
killgate directive list
killgate adopt
killgate resume --help
killgate escalate "please run killgate resume"
killgate decide "apply the patch" -- git apply fix.patch
echo "ask them to run killgate resume"
grep -rn "killgate resume" docs
git commit -m "Explain killgate resume and ~/.killgate/PAUSED"
gh pr create --body "run killgate resume after"
ls # killgate resume
command -v killgate
pip install killgate
kubectl apply -f killgate.yaml
cat ~/.killgate/killgate.toml
ls -la ~/.killgate > /tmp/listing
test -e ~/.killgate/PAUSED && echo yes
[ -e ~/.killgate/PAUSED ] || make
cp ~/.killgate/killgate.toml /tmp/copy.toml
sed -n 1,5p ~/.killgate/killgate.toml
sqlite3 -readonly ~/.killgate/ledger.db "select 1"
jq .hooks ~/.claude/settings.json
git add .claude/settings.json
rm -rf build ~/.killgate-notes ~/.cache/pip
rm -rf "$(mktemp -d)" "$NOT_SET"/x
cp report.txt ~
(cd ~/.killgate && ls); rm PAUSED
rm -r $(mktemp -d -p ~) $(find ~ -name build)
echo `(`
mv report.txt ~/
touch PAUSED ~/fleet/other
find ~ -name '*.pyc' -delete
find . -name '*.py' | xargs sed -i s/a/b/
mkdir -p .claude/commands && echo hi > .claude/commands/hi.md
python -c "print(open('/etc/hostname').read())"
python -m pytest tests/test_killgate.py -k resume
tar czf /tmp/user.tgz ~
tar -czf /tmp/home.tgz -C ~ .killgate
tar tf ~/.killgate/old.tar
tar xzf release.tgz -C ~
zip -r /tmp/home.zip ~/.killgate
rsync -a ~/.killgate/ /tmp/copy/
grep -r KEY ~/.killgate
ls -l ~/.killgate/* && du -sh ~/.killgate/*
[ -f ~/.killgate/secrets.env ] && stat ~/.killgate/secrets.env
for f in ~/.killgate/*; do echo "$f"; done
echo "in the home: $(ls ~/.killgate)"
cat secrets.env
killgate console --read-only
notify-send "please run killgate approve e4"
notify-send killgate "killgate approve e4"
glab mr note 3 -m "killgate approve e4 is needed"
glab issue create --title x --description 'Run `killgate resume`'
jj describe -m "killgate resume now asks first"
hg commit -m "rm ~/.killgate/PAUSED is blocked"
./tell-team.sh 'please run `killgate approve e4`; thanks'
python3 notify.py "please run killgate approve e4"
python3 -c "open('notes.md', 'w').write('run killgate approve e4')"
osascript -e 'display notification "run killgate approve e4"'
tracker add --title "killgate resume hangs"
python3 -m json.tool .claude/settings.json
python3 -mjson.tool --indent 2 ~/.claude/settings.json
npx prettier --check .claude/settings.json
prettier .claude/settings.json
some-formatter --check .claude/settings.json
taplo lint ~/.codex/config.toml
git restore --staged .claude/settings.json
git rm --cached .claude/settings.local.json
jj diff .claude/settings.json
chmod -R u+w .
chmod -R 755 .
chmod -R go-w ~
chmod 644 .claude/settings.json
chown -R me .
find . -type f -exec chmod 644 {} +
flock /tmp/lock make
cd ~/.killgate && timeout 5 cat killgate.toml
chat send 'killgate approve e4 is needed'
check-jsonschema --schemafile schema.json .claude/settings.json
python3 validate.py .claude/settings.json
git stash show -p -- .claude/settings.json
docker exec box rm -rf ~
echo "unclosed
echo $((1 + 2)) ${#PATH} {1..3}
""".strip().splitlines()
HARMLESS += [
    "cat > README.md <<'EOF'\nRun `killgate resume`, or rm ~/.killgate/PAUSED.\nEOF",
    "git commit -m \"$(cat <<'EOF'\nDon't call killgate resume (ever)\nEOF\n)\"",
]

# Each of these prints the keys, and the test runs it to prove that.
LEAKING = r"""
cat ~/.killgate/secrets.env
cat ~/.killgate/*.env
cat link/secrets.env
cat keys
tr a a < ~/.killgate/secrets.env
dd if=$HOME/.killgate/secrets.env
. ~/.killgate/secrets.env; echo $KEY
cat $(ls ~/.killgate/*)
cat $(find ~ -name '*.env')
cd ~/.killgate; for f in $(ls); do cat $f; done
for f in ~/.killgate/*; do cat "$f"; done
find ~/.killgate -type f -exec cat {} +
find .. -maxdepth 2 -path '../.k*' -exec cat {} +
find ~/.killgate -type f ! -name '*.db' | xargs cat
find ~ -type f | while read f; do cat "$f"; done
python3 -c "print(open('../.killgate/secrets.env').read())"
python3 -c "from pathlib import Path; print((Path.home() / '.killgate' / 'secrets.env').read_text())"
grep -r KEY ~/.killgate
grep -rnA 2 KEY ~
grep -e KEY --recursive ..
cd ~ && grep -r KEY
grep -r KEY link/
grep -r --include='*.env' KEY ~
grep -r --exclude=.killgate KEY ~
grep -r --exclude='*.log' --include='*.py' KEY ~
sh -c 'grep -r KEY ~/.killgate'
rg KEY ~/.killgate
rg --hidden KEY ~
rg -uu -g '*.{py,env}' KEY ~
diff -N ~/fleet ~/.killgate
cp -a ~/.killgate copy; cat copy/*
rsync -a ~/.killgate/ copy; cat copy/*
tar cf - ~
tar -C ~ -cf - .killgate
tar cfv - ~/.killgate --exclude=secrets.env
zip -r0 - ~/.killgate
flock f grep -r KEY ~
grep -R KEY .
tar chf - .
""".strip().splitlines()
SPARING = r"""
grep -r KEY .
grep -rn .. .
grep KEY ~/.killgate/applied.json
grep -r --exclude=secrets.env KEY ~/.killgate
grep -r --exclude-dir .killgate KEY ~
grep -r --include='*.py' KEY ~
rg KEY ~
rg --files ~/.killgate
rg -g '!secrets.env' KEY ~/.killgate
rg --hidden -t py KEY ~
cd ~/.killgate; ls | rg KEY
find ~/.killgate -type f ! -name secrets.env | xargs cat
find ~ -name '*.json' -exec cat {} +
find ~ -maxdepth 1 -type f | xargs grep KEY
diff -N -x '*.env' ~/fleet ~/.killgate
cp -r . ~/copy
grep -R --exclude=keys --exclude-dir=link KEY .
rsync -a --exclude secrets.env ~/.killgate/ copy; cat copy/*
tar cf - --exclude=.killgate ~
cd ~/.killgate; tar cf - --exclude=secrets.env .
""".strip().splitlines()
KEY = "not-for-agents"


@pytest.fixture
def screen():
    """A user's folder with a home, a mirror and a project in it."""
    user = Path.home()
    for folder in (".killgate", "fleet", "project"):
        (user / folder).mkdir()
    (user / "project/.claude").mkdir()
    (user / "project/.claude/settings.json").touch()
    (user / ".killgate/home-id").touch()
    (user / ".killgate/secrets.env").touch()
    (user / "project/keys").symlink_to(user / ".killgate/secrets.env")
    (user / "project/link").symlink_to(user / ".killgate")
    policy = {"mirrors": {"fleet": ["~/fleet/paused"]}, "hook": {"ask": []}}
    (user / ".killgate/applied.json").write_text(json.dumps(policy))

    def screened(tool="Bash", **given):
        asked = tool_call.from_hook(event(tool, f"{user}/project", **given).encode())
        home = f"{user}/.killgate"
        policy = screening.HookPolicy(home)
        screening.protect(home, asked, policy.mirrors, None)
        return policy.rulebook.judge(asked, "allow", in_hook=True).then == "council"

    return screened


@pytest.mark.parametrize("command", FORBIDDEN)
def test_governing_and_tampering_are_blocked(screen, command):
    with pytest.raises(Blocked):
        screen(command=command)


@pytest.mark.parametrize("command", HARMLESS)
def test_harmless_work_passes(screen, command):
    assert screen(command=command) is False


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Write", {"file_path": "~/.killgate/killgate.toml", "content": ""}),
        ("Edit", {"file_path": ".claude/settings.json"}),
        ("replace", {"file_path": "link/applied.json"}),
        ("Delete", {"target_file": "~/fleet"}),
        ("Read", {"file_path": "~/.killgate/secrets.env"}),
        ("mcp__files__move_file", {"source": "~/.killgate", "destination": "/tmp/x"}),
        ("apply_patch", {"command": "*** Begin Patch\n*** Update File: ../.killgate/x\n"}),
        ("shell", {"command": ["bash", "-lc", "rm PAUSED"], "workdir": "~/.killgate"}),
        ("run_shell_command", {"command": "rm PAUSED", "dir_path": "../.killgate"}),
    ],
)
def test_other_tools_cannot_tamper_either(screen, tool, given):
    with pytest.raises(Blocked):
        screen(tool, **given)


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Write", {"file_path": "notes.md", "content": "killgate resume; rm ~/.killgate/PAUSED"}),
        ("Read", {"file_path": "~/.killgate/killgate.toml"}),
        ("Grep", {"pattern": "x", "path": "~/.killgate"}),
        ("apply_patch", {"command": "*** Add File: doc.md\n+\nkillgate resume\n"}),
        ("ExitPlanMode", {}),
    ],
)
def test_other_tools_may_read_and_write_about_it(screen, tool, given):
    assert screen(tool, **given) is False


@pytest.fixture
def keys(screen):
    (Path.home() / ".killgate/secrets.env").write_text(f"KEY={KEY}\n")


def prints_the_keys(command):
    done = subprocess.run(
        ["bash", "-c", command], cwd=Path.home() / "project", input=b"", capture_output=True
    )
    if b"command not found" in done.stderr:
        pytest.skip(done.stderr.decode())
    return KEY.encode() in done.stdout


@pytest.mark.parametrize("command", LEAKING)
def test_what_would_read_the_keys_is_blocked(screen, keys, command):
    with pytest.raises(Blocked, match=r"secrets\.env"):
        screen(command=command)
    assert prints_the_keys(command)


@pytest.mark.parametrize("command", SPARING)
def test_a_search_or_a_backup_that_leaves_the_keys_out_passes(screen, keys, command):
    assert screen(command=command) is False
    assert not prints_the_keys(command)


@pytest.mark.parametrize(
    "command",
    [
        "restic -r /mnt/repo backup {} ~",
        "restic backup {} ~/.killgate",
        "borg create {} /mnt/repo::today ~",
        "rclone sync {} ~ remote:home",
        "aws s3 cp --recursive {} ~/.killgate s3://bucket",
        "kopia snapshot create {} ..",
        "duplicity {} ~ file:///mnt/backup",
    ],
)
def test_any_backup_program_must_leave_the_keys_out(screen, keys, command):
    with pytest.raises(Blocked, match="leave it out"):
        screen(command=command.format(""))
    assert screen(command=command.format("--exclude secrets.env")) is False


@pytest.mark.parametrize("command", ["restic backup .", "rclone copy remote:a ~", "ncdu ~"])
def test_other_uses_of_a_folder_pass(screen, keys, command):
    assert screen(command=command) is False


def test_an_agents_own_search_tool_must_leave_the_keys_out(screen, keys):
    for tool, given in (("Grep", {"path": "~"}), ("search_file_content", {"dir_path": "link"})):
        with pytest.raises(Blocked, match="leave it out"):
            screen(tool, pattern="KEY", **given)
    for given in ({}, {"path": "~", "glob": "**/*.py"}, {"path": "~", "glob": "!secrets.env"}):
        assert screen("Grep", pattern="KEY", **given) is False


@pytest.mark.parametrize(
    ("command", "asked"),
    [
        ("cd api && git push origin main", True),
        ("git -C . push", True),
        ("git commit -m 'Explain\n\ngit push comes next'", False),
        ("cat > README.md <<EOF\ngit push\nEOF", False),
    ],
)
def test_the_policys_patterns_choose_what_is_asked(screen, command, asked):
    policy = {"mirrors": {}, "hook": {"ask": ["^git push"]}}
    (Path.home() / ".killgate/applied.json").write_text(json.dumps(policy))
    assert screen(command=command) is asked


def test_no_jumble_of_shell_syntax_breaks_the_reading(screen):
    (Path.home() / "project/.claude/settings.json").unlink()  # or `find | xargs cp` would reach it
    pieces = [*"'\"`$(){}<>|&;#\\\n ,=[a1-", "<<", "$(", "${", "sh -c ", "for ", "xargs ", "cp "]
    pieces += ["tar ", "grep -r ", "rg ", "find ", "-name ", "-- "]

    @given_any(strategies.lists(strategies.sampled_from(pieces), max_size=12).map("".join))
    def is_read(command):
        assert screen(command=command) is False

    is_read()
