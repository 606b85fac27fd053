"""Seeded shell lines, which are only judged and never run."""

import random
import shlex
import time
from contextlib import suppress

import pytest

from killgate.core.shell import launchers
from killgate.core.shell.tree import TooComplexError
from killgate.rules import screening
from killgate.rules.hook_judging import HookJudgement
from killgate.rules.rulebook import Rulebook
from killgate.rules.self_protection import Blocked
from killgate.rules.tool_call import ToolCall

RULEBOOK = Rulebook(
    [
        {"name": "looking", "then": "allow", "command": ["ls", "echo", "true", "cat"]},
        {"name": "launches", "then": "deny", "command": "rocket launch"},
    ]
)
# LINE stands for any shell text, QUOTED for that text as one word, and WORDS for a simple command.
AROUND_A_LINE = r"""
ls && LINE
ls || LINE
ls; LINE
ls & LINE
ls | LINE
ls |& LINE
ls # a comment ¶LINE
ls \¶ -l; LINE
LINE¶ls
( LINE¶)
( LINE¶) > /dev/null 2>&1 &¶wait
{ LINE¶}
! { LINE¶}
time ( LINE¶)
echo $( LINE¶)
echo "a $( LINE¶) b"
echo ${x:-$( LINE¶)}
echo "${x/a/$( LINE¶)}"
echo $(( 1 + $( LINE¶) ))
(( n = $( LINE¶) ))
x=$( LINE¶)
x=(a $( LINE¶))
export x="$( LINE¶)"
cat <( LINE¶)
ls > >( LINE¶)
cat <<< "$( LINE¶)"
cat < "$( LINE¶)"
[[ -n $( LINE¶) ]]
[ -n "$( LINE¶)" ]
if LINE¶then ls; fi
if ls; then LINE¶fi
if ls; then ls; elif ls; then ls; else LINE¶fi
while ls; do LINE¶done
until LINE¶do ls; done
ls | while read -r x; do LINE¶done
for x in a b; do LINE¶done
for x in $( LINE¶); do ls; done
for ((i=0; i<2; i++)); do LINE¶done
select x in a; do LINE¶done
case $x in a) ls;; *) LINE¶;; esac
case $( LINE¶) in (a|b) ls;; esac
case a in $( LINE¶)) ls;; esac
fNUMBER() { LINE¶}; fNUMBER
function fNUMBER { LINE¶}; fNUMBER
cat <<'ENUMBER'¶it's text¶ENUMBER¶LINE
bash <<'ENUMBER'¶LINE¶ENUMBER
cat <<'ENUMBER' | sh¶LINE¶ENUMBER
cat > sNUMBER.sh <<'ENUMBER'¶LINE¶ENUMBER¶bash sNUMBER.sh
ssh host <<'ENUMBER'¶LINE¶ENUMBER
sudo bash -s <<'ENUMBER'¶LINE¶ENUMBER
sh <<< QUOTED
eval QUOTED
trap QUOTED EXIT
{ x=QUOTED; eval "$x"; }
{ x=QUOTED; bash -c "$x"; }
( set -- QUOTED; eval "$1" )
printf '%s' QUOTED | bash
""".strip().splitlines()
MAKING_A_COMMAND = """
sh -c QUOTED
/bin/bash -euo pipefail -c QUOTED
bash -lc QUOTED
zsh -c QUOTED name
su - deploy -c QUOTED
flock /tmp/lock -c QUOTED
script -qc QUOTED /dev/null
npx -c QUOTED
ssh -p 22 -o BatchMode=yes host QUOTED
watch -n 5 QUOTED
tmux new-session -d -s work QUOTED
sg staff -c QUOTED
git -C lib submodule --quiet foreach --recursive QUOTED
git rebase -i main --exec QUOTED
parallel -j2 ::: true QUOTED
""".strip().splitlines()
AROUND_A_COMMAND = """
sudo -u deploy -E WORDS
sudo --user=deploy -- WORDS
sudo -iu deploy WORDS
/usr/bin/env -i A=1 B=2 WORDS
env -u A WORDS
nice -n 5 WORDS
nice -5 WORDS
ionice -c2 -n7 WORDS
timeout -k 5 30s WORDS
timeout --signal=KILL 5 WORDS
flock -w 5 /tmp/lock WORDS
stdbuf -oL WORDS
taskset -c 0 WORDS
xargs -r -n1 WORDS
git bisect run WORDS
git submodule foreach WORDS
xargs -0 -P 4 -I@ WORDS
runuser -u deploy -- WORDS
screen -dmS work WORDS
nsenter -t 1 -m WORDS
npx --yes WORDS
uv run --with x --no-sync WORDS
conda run -n base WORDS
direnv exec . WORDS
aws-vault exec prod -- WORDS
docker exec -it -u root box WORDS
docker run --rm -v a:b image WORDS
docker compose -f a.yml exec -T web WORDS
kubectl -n prod exec -it pod -- WORDS
killgate run job -- WORDS
""".strip().splitlines()
EVERY_LAUNCHER = [
    f"{program} {subcommand} {'x ' * launcher.operands}{'QUOTED' if launcher.joins else 'WORDS'}"
    for program, kinds in launchers.LAUNCHERS.items()
    for subcommand, launcher in kinds.items()
]
PIECES = [
    *"'\"`$(){}[]<>|&;#\\\n\t *?~,=!-\0é\ud800",
    *("<<", "<<<", "$(", "${", "$((", "$'", "\\x", "\\u", "..", "&&", "2>&", ":-", "%", "a", "1"),
    *("$'\\x9'", "$'\\777'", "$'\\ud800'"),
    *("if ", "then ", "fi ", "for ", "in ", "do ", "done ", "case ", "esac ", ";;", "while "),
    *("function ", "read ", "cd ", "export ", "eval ", "sh -c ", "xargs ", "find ", "-exec "),
    *("sudo ", "env -S ", "ssh ", "echo ", "printf ", "cat ", "rm -rf ", "mv ", "cp ", "tee "),
    *(
        "sed -i ",
        "dd of=",
        "chmod ",
        "git ",
        "reset ",
        "psql -c ",
        "python -c ",
        "killgate ",
        "-- ",
    ),
]


def filled(form, line):
    form = form.replace("¶", "\n").replace("NUMBER", str(len(line)))
    for mark, text in (("LINE", line), ("WORDS", line), ("QUOTED", shlex.quote(line))):
        if mark in form:
            return form.replace(mark, text)
    raise AssertionError(form)


def respelt(chance, command):
    forms = ("{}", "{}", "'{}'", '"{}"', "\\{}", "''{}", "$'{}'")
    return " ".join(chance.choice(forms).format(word) for word in command.split())


def wrapped(chance, command):
    """The command, inside up to five launchers, shells and lists."""
    line, is_simple = respelt(chance, command), True
    for _ in range(chance.randint(1, 5)):
        kinds = [AROUND_A_LINE, MAKING_A_COMMAND]
        forms = chance.choice([*kinds, AROUND_A_COMMAND, EVERY_LAUNCHER] if is_simple else kinds)
        line, is_simple = filled(chance.choice(forms), line), forms is not AROUND_A_LINE
    return line


def wrappings(command):
    for form in AROUND_A_LINE + MAKING_A_COMMAND + AROUND_A_COMMAND + EVERY_LAUNCHER:
        yield filled(form, command)
    chance = random.Random(command)
    for _ in range(200):
        yield wrapped(chance, command)


@pytest.fixture
def call(tmp_path):
    (tmp_path / "project").mkdir()
    return lambda line: ToolCall("Bash", {"command": line}, str(tmp_path / "project"))


def test_a_users_rule_sees_its_command_however_it_is_wrapped(call):
    lines = wrappings("rocket launch now")
    assert [line for line in lines if RULEBOOK.judge(call(line)).rule != "launches"] == []


def test_an_allowed_command_never_carries_another(call):
    assert [line for line in wrappings("other") if RULEBOOK.judge(call(line)).allows] == []


@pytest.mark.parametrize("command", ["git push --force", "terraform destroy", "dropdb shop"])
def test_a_built_in_rule_sees_its_command_however_it_is_wrapped(call, command):
    def is_allowed(line):
        return HookJudgement(RULEBOOK, (), call(line)).match.allows

    assert list(filter(is_allowed, wrappings(command))) == []


def test_an_operators_command_is_blocked_however_it_is_wrapped(call, tmp_path):
    def passes(line):
        with suppress(Blocked):
            screening.protect(str(tmp_path / "home"), call(line), [], None)
            return True

    assert list(filter(passes, wrappings("killgate resume"))) == []


def test_a_line_that_is_only_text_runs_nothing(call):
    for line in wrappings("rocket launch now"):
        for form in ("echo QUOTED", "cat <<'TEXT'¶LINE¶TEXT"):
            assert RULEBOOK.judge(call(filled(form, line))).allows, line


@pytest.mark.parametrize("seed", range(3))
def test_any_text_is_judged_quickly_or_refused_as_too_complex(call, tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(200):
        line = wrapped(chance, "rm -r notes") if chance.random() < 0.3 else ""
        for _ in range(chance.randint(1, 4 if line else 20)):
            place = chance.randint(0, len(line))
            line = line[:place] + chance.choice(PIECES) + line[place:]
        started = time.process_time()
        with suppress(TooComplexError, Blocked):
            screening.protect(str(tmp_path / "home"), call(line), [], None)
            HookJudgement(RULEBOOK, (), call(line))
        assert time.process_time() - started < 5, line
