"""Any input gives findings or a clear refusal."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from killgate.audit import quoting
from killgate.audit.adopt import plan
from killgate.audit.model import Place
from killgate.audit.schedulers import systemd_units
from killgate.cli import audit_reports
from killgate.core.errors import KillgateError
from killgate.core.home import Home

from support.schedules import findings, script, table, write
from support.shell import Shell

quick = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
SHELL = """a killgate run check -- --home ; && || | & ( ) { } ' " ` $( ${ $x $1 x= \\ % # > >> <<E E
if then else elif fi while for in do done case esac ;; [ ] [[ ]] ! -e PAUSED exit return break f()
f cd . eval trap set exec sh -c env flock sudo python3 -m node run-parts export ~ / $(( ))"""
CODE = """import killgate from as def f ( ) : = . , if else not return try except with while for
in lambda class "a" 1 [ ] { } => ; const require exit_if_paused os.path.join exists function ` ${"""
UNIT = """[Service] [Unit] [Timer] ExecStart= ExecCondition= Environment= EnvironmentFile= User=
ConditionPathExists= Unit= WorkingDirectory=
- @ | ! : % %i %h $A ${A} ' " \\ \\x00 ; # /a killgate"""
PM2 = """{ } [ ] , : apps script args env name cwd "a" 'b c' 1 null ... module.exports= - & *"""


def soup(words):
    pieces = st.sampled_from([*words.split(), *[" "] * 25, *["\n"] * 6]) | st.text(max_size=2)
    return st.lists(pieces, max_size=25).map("".join) | st.lists(pieces, max_size=25).map(" ".join)


@pytest.fixture(scope="module")
def kg(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("fuzz") / "home").init()


def survives(kg, kind, path):
    with suppress(KillgateError):
        found = findings(kg, kind, path)
        planned = plan.make(Home(kg.home), found)
        assert bool([*audit_reports.next_step(planned)]) == any(f.is_gap for f in found)
        assert [*audit_reports.audit(found, 0), *audit_reports.adoption(planned, {}, found)]


@quick
@given(soup(f"* 0 1-5 */2 @daily mon root = {SHELL}"), st.sampled_from(["crontab", "cron-d"]))
def test_any_crontab(kg, text, kind):
    survives(kg, kind, write("table", f"{text}\n@daily {text}"))


@quick
@given(soup(SHELL))
def test_any_shell_script(kg, text):
    survives(kg, "crontab", table(kg, f"sh {script('job', text)}"))


@quick
@given(soup(CODE), st.sampled_from(["python3", "node"]))
def test_any_other_script(kg, text, interpreter):
    survives(kg, "crontab", table(kg, f"{interpreter} {script('job', text)}"))


@quick
@given(soup(UNIT), soup(UNIT))
def test_any_unit(kg, service, timer):
    write("units/x.service", f"[Service]\nExecStart={service}")
    write("units/x.timer", f"[Timer]\n{timer}")
    survives(kg, "systemd", Path("units"))


@quick
@given(soup(PM2), st.sampled_from(["e.json", "e.config.js", "e.yml"]))
def test_any_pm2_file(kg, text, name):
    survives(kg, "pm2", write(name, text))


@quick
@given(st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8")) | soup(UNIT), max_size=4))
def test_a_command_quoted_for_systemd_reads_back_the_same(arguments):
    line = f"ExecStart={quoting.systemd_command(['/a', *arguments])}"
    [setting] = systemd_units.parse(line, str(Place("unit")))
    words = (
        systemd_units.specified(systemd_units.unquoted(w), {"%": "%"})
        for w in systemd_units.raw_words(setting)
    )
    assert [part for word in words for part in systemd_units.expanded(word, {})] == [
        "/a",
        *arguments,
    ]
