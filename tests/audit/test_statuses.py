"""What the audit makes of command lines and scripts."""
# ruff: noqa: E501  (one case a line)

import pytest

from support.schedules import filled, findings, script, status_of, table, write
from support.shell import Shell

POLICY = """
[routines.backup]
command = ["restic", "backup", "/srv"]
exempt = "an incident needs a recovery point"
[routines.digest]
command = ["post"]
dry_run = ["post", "-n"]
[mirrors]
fleet = ["/srv/fleet/paused"]
"""


@pytest.fixture(scope="module")
def kg(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("statuses") / "home").init(POLICY)


def cases(text):
    return [line.split(None, 1) for line in text.strip().splitlines()]


LINES = r"""
guarded     HOME=<home>; [ -e ~/PAUSED ] || a
guarded     HOME=<home> bash -c '[[ -f ~/PAUSED.fleet || -f ~/PAUSED ]] || a'
guarded     killgate run x -- a 2>&1 | logger -t x
guarded     killgate run x -- a > /tmp/x.out
partial     killgate run x -- a | logger "$(b)"
guarded     killgate run x -- a
guarded     <kg> run x --home <home> --scope fleet --quiet -- sh -c 'a && b'
guarded     killgate --home=<home> run x -- a >> /tmp/x 2>&1
guarded     killgate run x -- a > /dev/null 2>&1
guarded     cd /srv && A=b nice -n 5 flock -n /tmp/l timeout 5m killgate run x -- a
guarded     killgate run x -- a $(date +\%F)
guarded     killgate run x -- a; killgate run y -- b
guarded     python3 -m killgate run x -- a
guarded     killgate decide "post it" -- a
guarded     killgate decide "post it" && a
guarded     killgate check && a | b > out
guarded     killgate check || exit 0; a; b
guarded     killgate check >/dev/null && { a; b; }
guarded     [ -e <home>/PAUSED ] || a
guarded     test ! -f "$KILLGATE_HOME/PAUSED" && a
guarded     [ -e /srv/fleet/paused ] || a
guarded     bash -lc "killgate run x -- a"
guarded     killgate run backup -- ./deploy.sh
exempt      killgate run backup
exempt      killgate run backup -- restic backup /srv
exempt      restic backup /srv
exempt      killgate run digest --dry-run
exempt      killgate watch
exempt      killgate status --json
partial     killgate run x -- a && b
partial     killgate run x -- a; b
partial     killgate run x -- a || b
partial     killgate run x -- a | b
partial     killgate run x -- a & b
partial     b; killgate run x -- a
partial     killgate run x -- a $(b)
partial     killgate run x -- a "`b`"
partial     killgate run x -- a > report.csv
partial     killgate check && a; b
partial     killgate check && a || b
partial     killgate run backup && b
unguarded   a
unguarded   echo hello
unguarded   a # killgate run x -- a
unguarded   echo "killgate run x"; a
unguarded   killgate check; a
unguarded   killgate check || a
unguarded   killgate check | cat && a
unguarded   (killgate check || exit); a
unguarded   [ -e <home>/PAUSED ] && a
unguarded   a % killgate run x
unguarded   restic backup /home
unguarded   killgate resume
unguarded   killgate alive
unguarded   killgate directive remove d1
exempt      killgate directive list
wrong_flag  [ -e <home>/PAUSED.fleet ] || a
wrong_flag  [ -e /srv/old/PAUSED ] || a
wrong_flag  killgate run x --home /srv/other -- a
wrong_flag  KILLGATE_HOME=/srv/other killgate check && a
late_check  a; killgate check && b
unknown     $JOB
unknown     killgate run x --home $WHERE -- a
unknown     [ -e $DIR/PAUSED ] || a
unknown     [ -s <home>/PAUSED ] || a
unknown     killgate run x -- 'a
unknown     . /not/there && killgate run x -- a
unknown     ssh host killgate run x -- a
unknown     python3 -m not_here
unknown     NODE_OPTIONS="-r ./a.js" node -e "process.exit()"
unguarded   setsid -f killgate check && a
"""


@pytest.mark.parametrize(("expected", "line"), cases(LINES))
def test_a_cron_line(kg, expected, line):
    assert status_of(kg, line) == expected


# A script is on one line here, with ¶ for its line breaks.
SHELL = r"""
guarded     killgate check || { echo skipped >> /tmp/job.log; exit; }¶post
partial     killgate check || { echo send >> /srv/outbox; exit; }¶post
late_check  now=$(date -s tomorrow)¶killgate check || exit¶post
guarded     for f in PAUSED PAUSED.fleet; do [ -e "<home>/$f" ] && exit 0; done¶post
guarded     killgate check¶if [ $? -ne 0 ]; then exit 0; fi¶post
guarded     killgate check¶rc=$?¶[ "$rc" = 0 ] || exit 0¶post
guarded     if ! said=$(killgate check); then echo "$said"; exit 0; fi¶post
guarded     KG=$(command -v killgate)¶"$KG" check || exit 0¶post
guarded     D="$(cd <home> &>/dev/null && pwd)"¶[ -e "$D/PAUSED" ] && exit¶post
unguarded   killgate check¶cd /tmp¶[ $? -eq 0 ] || exit 0¶post
unguarded   killgate check¶[ $? -eq 0 ] && exit 0¶post
unguarded   for f in PAUSED; do [ -e "<home>/$f" ] && break; done¶post
partial     killgate check¶rc=$?¶while [ $rc = 0 ]; do post; done
partial     killgate check || exit¶for ((;;)); do post; done
partial     killgate check || exit¶tail -f queue | while read job; do post; done
guarded     set -euo pipefail¶cd "$(dirname "$0")"¶killgate check || exit 0¶post
guarded     set -e¶killgate check¶post
guarded     F="${KILLGATE_HOME:-$HOME/.killgate}/PAUSED"¶if [ -e "$F" ]; then¶echo "[paused]"¶exit 0¶fi¶post
guarded     if [[ -e <home>/PAUSED || -e <home>/PAUSED.fleet ]]; then exit; fi¶post
guarded     if [ -e <home>/PAUSED -o -e <home>/PAUSED.fleet ]; then exit; fi¶post
guarded     if ! killgate check; then exit 0; fi¶post
guarded     stop() { killgate check || exit 0; }¶main() { stop; post; }¶main "$@"
guarded     exec killgate run x -- post "$@"
guarded     KG="killgate --home <home>"¶$KG check || exit¶post
guarded     while true; do¶if killgate check; then post; fi¶sleep 5¶done
guarded     killgate check || exit¶for f in a b; do post "$f"; done
partial     killgate check || exit¶while true; do post; sleep 5; done
partial     trap 'rm -rf /srv/x' EXIT¶killgate run x -- post
partial     if [ -e <home>/PAUSED ]; then rm x; exit; fi¶post
late_check  touch started¶killgate check || exit 0¶post
late_check  echo go >> journal¶[ -e <home>/PAUSED ] && exit 0¶post
late_check  N=$(curl -s x)¶killgate check || exit 0¶post
late_check  N=$(date >> journal)¶killgate check || exit 0¶post
late_check  post¶killgate check || exit 0
wrong_flag  [ -e <home>/PAUSED.fleet ] && exit 0¶post
wrong_flag  if [ -e <home>/PAUSED ] && [ -e <home>/PAUSED.fleet ]; then exit; fi¶post
unguarded   # killgate check || exit 0¶post
unguarded   killgate check¶post
unguarded   set -e¶set +e¶killgate check¶post
unguarded   set -e¶killgate check && true¶post
unguarded   stop() { killgate check || exit 0; }¶post
unguarded   stop() { killgate check || return; }¶stop¶post
unguarded   if [ -n "$CI" ]; then killgate check || exit; fi¶post
unguarded   case "$1" in a) killgate check || exit;; esac¶post
unguarded   cat <<END¶killgate check || exit¶END¶post
unguarded   for f in $X; do killgate check || exit; done¶post
unknown     F=<home>/PAUSED¶if [ -n "$X" ]; then F=$X; fi¶$F
unguarded   eval "$GUARD"¶post
unknown     killgate run x -- a¶set -- post now¶"$@"
unknown     set -o errexit -- killgate check¶"$@"¶post
unknown     set -- post¶if [ -n "$X" ]; then shift; fi¶"$@"¶killgate run x -- a
unguarded   F=<home>/PAUSED¶f() { local F=/x; }¶f¶[ -e $F ] && exit¶post
unguarded   F=/x¶f() { local F=<home>/PAUSED; }¶f¶[ -e $F ] && exit¶post
unguarded   c() { :; }¶if [ -n "$X" ]; then :; else c() { killgate check || exit; }; fi¶c¶post
unguarded   $(which "$TOOL") now
unguarded   if then fi (
unguarded   . /not/there¶post
late_check  . <here>/writes.py¶killgate check || exit¶post
late_check  trap 'rm -f x' EXIT¶killgate check || exit¶post
guarded     cycle=$(killgate cycle start) || exit 0¶killgate decide "post" --cycle "$cycle" -- post
unguarded   c() { :; }¶(c() { killgate check || exit; })¶c¶post
"""
PYTHON = r"""
unknown     import os¶if any(os.path.exists(f"<home>/{n}") for n in ("PAUSED", "PAUSED.a")): exit()¶post()
unknown     import os¶for n in ("PAUSED", "PAUSED.a"):¶ if os.path.exists("<home>/" + n): exit()¶post()
guarded     import subprocess¶if subprocess.run(["killgate", "check"]).returncode != 0: exit()¶post()
guarded     import subprocess¶subprocess.run(["killgate", "check"], check=True)¶post()
guarded     import killgate¶try:¶ with killgate.Governor().guard("x"): post()¶except killgate.Refused as no: print(no)
partial     import killgate¶try:¶ with killgate.Governor().guard("x"): post()¶except OSError: mend()
partial     import killgate¶try:¶ with killgate.Governor().guard("x"): post()¶except Exception: pass¶other()
partial     import killgate, itertools¶killgate.exit_if_paused("x")¶for n in itertools.count(): post()
unknown     import killgate¶paused = killgate.is_paused()¶while not paused: post()
unknown     import killgate¶killgate.Governor().guard("x")¶post()
unknown     import subprocess¶subprocess.run(["killgate", "check"])¶post()
unguarded   import killgate¶def ask():¶ if killgate.is_paused(): raise OSError¶try: ask()¶except OSError: pass¶post()
guarded     '''Doc.'''¶import os, killgate¶killgate.exit_if_paused("x", scope="fleet")¶post()
guarded     from killgate import is_paused as p¶def main():¶ if p():¶  return¶ post()¶if __name__ == "__main__":¶ main()
guarded     import sys, pathlib¶F = pathlib.Path("<home>") / "PAUSED"¶if F.exists():¶ print("[paused]")¶ sys.exit(0)¶post()
guarded     import os¶if os.path.exists("/srv/fleet/paused"): raise SystemExit¶post()
guarded     import killgate¶with killgate.Governor() as gov, gov.cycle():¶ with gov.guard("x"):¶  post()
guarded     import killgate, time¶while True:¶ if not killgate.is_paused():¶  post()¶ time.sleep(5)
late_check  import killgate¶with killgate.Governor() as gov:¶ other()¶ with gov.guard("x"):¶  post()
late_check  import killgate¶open("f", "w").write("x")¶killgate.exit_if_paused("x")¶post()
late_check  import killgate, writes¶killgate.exit_if_paused("x")¶post()
wrong_flag  import os, sys¶if os.path.exists("<home>/PAUSED.fleet"): sys.exit()¶post()
wrong_flag  import killgate¶killgate.exit_if_paused("x", home="/srv/other")¶post()
unguarded   import killgate¶# killgate.exit_if_paused("x")¶post()
unguarded   import killgate¶killgate.is_paused()¶post()
unguarded   import killgate¶try:¶ killgate.exit_if_paused("x")¶except:¶ pass¶post()
unguarded   import killgate¶def never():¶ killgate.exit_if_paused("x")¶post()
unguarded   def exit_if_paused(name): pass¶exit_if_paused("x")¶post()
unknown     from elsewhere import exit_if_paused¶exit_if_paused("x")¶post()
late_check  import argparse, killgate¶args = argparse.ArgumentParser().parse_args()¶args.out.unlink()¶killgate.exit_if_paused("x")
late_check  import functools, killgate¶functools.partial(post, 1)()¶killgate.exit_if_paused("x")
late_check  import killgate¶def f(x=post()): pass¶killgate.exit_if_paused("x")
late_check  import killgate¶seen[post()] = 1¶killgate.exit_if_paused("x")
wrong_flag  import killgate¶with killgate.Governor(home="/srv/other").guard("x"): post()
late_check  import os¶F = "<home>/PAUSED"¶def move():¶ global F¶ F = "/x"¶move()¶if os.path.exists(F): exit()¶post()
late_check  import atexit, killgate¶@atexit.register¶def bye(): post()¶killgate.exit_if_paused("x")
late_check  import atexit, killgate¶atexit.register(post)¶killgate.exit_if_paused("x")
late_check  import killgate¶class A:¶ x = post()¶killgate.exit_if_paused("x")
late_check  import killgate, contextlib¶with contextlib.suppress(BaseException): killgate.exit_if_paused("x")¶post()
late_check  import killgate, dotenv¶dotenv.load_dotenv()¶killgate.exit_if_paused("x")¶post()
guarded     import dataclasses, killgate, logging, os¶LOG = logging.getLogger(__name__)¶N = int(os.environ.get("N", "3"))¶@dataclasses.dataclass¶class A:¶ x: int = 1¶killgate.exit_if_paused("x")¶post()
guarded     import asyncio, killgate¶async def main():¶ with killgate.Governor() as gov:¶  async with gov.guard("x"): post()¶asyncio.run(main())
guarded     import killgate¶with killgate.Governor() as gov, gov.context([]), gov.guard("x"): post()
guarded     import killgate, sys¶def main():¶ killgate.exit_if_paused("x")¶ post()¶sys.exit(main())
partial     import killgate¶killgate.exit_if_paused("x")¶Server().serve_forever()
partial     import killgate¶class Bot:¶ def go(self):¶  while True: post()¶killgate.exit_if_paused("x")¶Bot().go()
unknown     import killgate¶def (
unguarded   def (
unknown     import click, killgate¶@click.command()¶def main():¶ killgate.exit_if_paused("x")¶main()
unknown     import subprocess¶subprocess.run(["killgate", "check"], check=True, env=E)¶post()
"""
JS = r"""
guarded     import fs from "fs";¶async function ask() { await 1; if (fs.existsSync("<home>/PAUSED")) process.exit(); }¶await ask();¶post();
unguarded   import fs from "fs";¶async function ask() { await 1; if (fs.existsSync("<home>/PAUSED")) process.exit(); }¶ask();¶post();
unknown     const fs = require("fs");¶if (["PAUSED", "PAUSED.a"].some(n => fs.existsSync(`<home>/${n}`))) process.exit();¶post();
guarded     const cp = require("child_process");¶if (cp.spawnSync("killgate", ["check"]).status !== 0) process.exit();¶post();
guarded     const cp = require("child_process");¶try { cp.execSync("killgate check", { stdio: "ignore" }); } catch { process.exit(); }¶post();
guarded     const fs = require("fs");¶async function main() { if (fs.existsSync("<home>/PAUSED")) return; await post(); }¶main().catch(e => console.error(e));
unguarded   const cp = require("child_process");¶try { cp.execSync("killgate check"); } catch {}¶post();
partial     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶setInterval(post, 9);
partial     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶for (; ;) post();
partial     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶function poll() { post(); setTimeout(poll, 9); }¶poll();
late_check  const fs = require("fs");¶Object.keys(U).forEach(u => post(u));¶if (fs.existsSync("<home>/PAUSED")) process.exit();
guarded     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit(0);¶post();
guarded     import { existsSync } from "node:fs";¶const F: string = `${process.env.KILLGATE_HOME}/PAUSED`;¶async function main() { if (existsSync(F)) { console.log("[paused]"); return; } await post(); }¶main();
guarded     const fs = require("fs");¶setInterval(() => { if (!fs.existsSync("/srv/fleet/paused")) post(); }, 9);
partial     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit(0);¶setInterval(() => post(), 9);
late_check  const fs = require("fs");¶fs.writeFileSync("f", "x");¶if (fs.existsSync("<home>/PAUSED")) process.exit(0);
wrong_flag  const fs = require("fs"), path = require("path");¶if (fs.existsSync(path.join("<home>", "PAUSED.fleet"))) process.exit();¶post();
late_check  const fs = require("fs");¶Object.keys(U).forEach(post);¶if (fs.existsSync("<home>/PAUSED")) process.exit();
unguarded   const fs = require("fs"), f = "/x";¶if (X) { const f = "<home>/PAUSED"; }¶if (fs.existsSync(f)) process.exit();¶post();
unknown     const fs = require("fs");¶let f = "<home>/PAUSED";¶function move() { f = "/x"; }¶move();¶if (fs.existsSync(f)) process.exit();¶post();
unguarded   const fs = require("fs");¶var f = "<home>/PAUSED";¶if (X) { var f = "/x"; }¶if (fs.existsSync(f)) process.exit();¶post();
guarded     var fs = require("fs");¶function main() { var f = "<home>/PAUSED"; if (!fs.existsSync(f)) post(); }¶main();
unknown     const fs = require("fs");¶if (fs.existsSync("/x") ?? fs.existsSync("<home>/PAUSED")) process.exit();¶post();
late_check  import fs from "fs";¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶import "./writes.py";
late_check  import fs from "fs";¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶export * from "@/jobs";
late_check  const fs = require("fs"), db = require("./db");¶if (fs.existsSync("<home>/PAUSED")) process.exit();
guarded     'use strict'¶const fs = require("fs")¶const R = /['"(]/, T = `a${1 + 1}}`¶if (fs.existsSync("<home>/PAUSED"))¶ process.exit()¶post(4 / 2 / 1)
guarded     import * as fs from "fs";¶import type { A } from "./a";¶interface B { a: A }¶type C = B;¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶post();
unguarded   const fs = require("fs")¶const ask = () =>¶ fs.existsSync("<home>/PAUSED") && process.exit()¶post()
partial     const fs = require("fs");¶if (fs.existsSync("<home>/PAUSED")) process.exit();¶server.listen(80);
unguarded   post("
unguarded   // exitIfPaused("x")¶post();
unknown     exitIfPaused("x");¶post();
"""


@pytest.mark.parametrize(
    ("interpreter", "expected", "code"),
    [
        (interpreter, *case)
        for interpreter, text in (("bash", SHELL), ("python3", PYTHON), ("node", JS))
        for case in cases(text)
    ],
)
def test_a_script(kg, interpreter, expected, code):
    write("writes.py", "open('f', 'w')\n")
    script("job", f"#!/usr/bin/env {interpreter}\n" + filled(kg, code).replace("¶", "\n"))
    assert status_of(kg, "<here>/job") == expected
    assert status_of(kg, f"cd <here> && {interpreter} job") == expected


USES = {
    "sh": ("paused.sh", "sh", '. "$(dirname "$0")/paused.sh"\nexit_if_paused x fleet\npost'),
    "python": ("paused.py", "python3", "import paused\npaused.exit_if_paused('x')\npost()"),
    "js": ("paused.js", "node", "const {exitIfPaused} = require('./paused');exitIfPaused('x');p()"),
    "ts": ("paused.ts", "tsx", "import {isPaused} from './paused.js';if (!isPaused()) post()"),
}


@pytest.mark.parametrize("language", USES)
def test_a_reader_guards_only_the_home_that_it_was_printed_for(kg, bare, language):
    name, interpreter, code = USES[language]
    write("job", code)
    for printer, expected in ((kg, "guarded"), (bare.init(), "wrong_flag")):
        write(name, printer("reader", language, code=0).stdout)
        assert status_of(kg, f"{interpreter} <here>/job") == expected
        assert status_of(kg, f"{interpreter} <here>/{name} --scope fleet && post") == expected


@pytest.mark.parametrize(
    ("arguments", "scope"),
    [("", "main"), ("scope=None", "main"), ('scope="fleet"', "fleet"), ('None, "fleet"', "fleet")],
)
def test_a_guard_obeys_the_scope_of_its_governor(kg, arguments, scope):
    write(
        "job", f'import killgate\ngov = killgate.Governor({arguments})\nwith gov.guard("x"): post()'
    )
    [finding] = findings(kg, "crontab", table(kg, "python3 <here>/job"))
    assert (finding.assessment.status, finding.assessment.scope) == ("guarded", scope)


def test_a_late_check_names_the_line_that_comes_first(kg):
    job = script("job.sh", "#!/bin/sh\n\ntouch x\nkillgate check || exit\npost\n")
    [finding] = findings(kg, "crontab", table(kg, str(job)))
    assert finding.assessment.at == (str(job), 3)
    assert f"{job}:4" in finding.assessment.why


def test_a_guard_with_no_home_obeys_the_default_one(kg, tmp_path):
    lines = write("table", "@daily killgate run x -- a\n")
    [finding] = findings(kg, "crontab", lines)
    assert "will fail" in finding.assessment.notes[0]
    Shell(tmp_path / "user" / ".killgate").init()
    assert findings(kg, "crontab", lines)[0].assessment.status == "wrong_flag"


def test_run_parts_is_as_good_as_its_worst_script(kg):
    good = script("daily/good", "#!/bin/sh\nkillgate check || exit 0\npost\n")
    write("daily/README", "not a script\n")
    assert status_of(kg, "run-parts --report <here>/daily") == "guarded"
    bad = script("daily/zbad", "#!/bin/sh\npost\n")
    [finding] = findings(kg, "crontab", table(kg, "run-parts <here>/daily"))
    assert finding.assessment.status == "partial"
    assert finding.assessment.parts == ((str(good), "guarded"), (str(bad), "unguarded"))


@pytest.mark.parametrize(
    "code",
    [
        '#!/bin/sh\n"$0"\n',
        "#!/bin/sh\na=x\n" + 'a="$a$a"\n' * 200 + "$a\n",
        "#!/bin/sh\nf0() { :; }\n"
        + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(40))
        + "f40",
        "#!/bin/sh\n" + "(" * 3000 + "a" + ")" * 3000,
        "#!/bin/sh\n" + "#\n" * 200_000,
        "#!/bin/sh\n" + "a|" * 100_000,
        "#!/bin/sh\n" + "<<E\n" * 60_000,
    ],
    ids=["starts itself", "doubles a word", "doubles its calls", "deep", "long", "pipes", "heres"],
)
def test_a_script_that_cannot_be_followed_is_unknown_only_if_it_mentions_killgate(kg, code):
    script("job", code)
    assert status_of(kg, "<here>/job") == "unguarded"
    script("job", code + "\n# killgate")
    assert status_of(kg, "<here>/job") == "unknown"


def test_what_lies_behind_a_check_need_not_be_followed_to_its_end(kg):
    doubling = "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(40))
    write("job.py", f"import killgate\n{doubling}killgate.exit_if_paused('x')\nf40()\n")
    assert status_of(kg, "python3 <here>/job.py") == "guarded"


def test_an_answer_that_doubles_itself_is_not_followed_for_ever(kg):
    write("job.py", "import killgate\na = killgate.is_paused()\n" + "a = a or a\n" * 60)
    assert status_of(kg, "python3 <here>/job.py") == "unknown"


def test_a_function_that_many_branches_define_anew_is_followed_once_for_each(kg):
    script("job", "f() { a; }\n" + "if true; then if true; then f() { b; }; fi; fi\n" * 60 + "f\n")
    assert status_of(kg, "<here>/job") == "unguarded"


def test_a_guard_that_its_scheduler_would_not_find_gets_a_note(kg):
    lines = ("PATH=/nowhere killgate run x -- a", "<kg> run y -- a")
    lost, found = findings(kg, "crontab", table(kg, *lines))
    assert "may never start" in lost.assessment.notes[0]
    assert not found.assessment.notes


CHECKS_FIRST = "import killgate\nkillgate.exit_if_paused('x')\npost()\n"


@pytest.mark.parametrize(("start", "expected"), [("V = 1", "guarded"), ("post()", "late_check")])
@pytest.mark.parametrize("module", ["a.b", "a.b.job"])
def test_python_dash_m_runs_each_package_before_the_module(kg, module, start, expected):
    write("a/__init__.py", start)
    write("a/b/__init__.py", "")
    for name in ("__main__", "job"):
        write(f"a/b/{name}.py", CHECKS_FIRST)
    assert status_of(kg, f"cd <here> && python3 -m {module}") == expected


@pytest.mark.parametrize(
    "command",
    [
        "node -r ./a.js job.js",
        "node --import=./a.js job.js",
        "node --experimental-loader ./a.js job.js",
        "NODE_OPTIONS=--require=./a.js node job.js",
        "bun --preload ./a.js job.js",
        "bun job.js",
        "PYTHONPATH=lib python3 job.py",
    ],
)
def test_a_check_does_not_count_if_other_code_is_loaded_first(kg, command):
    write("job.js", filled(kg, 'if (require("fs").existsSync("<home>/PAUSED")) process.exit();p()'))
    write("job.py", CHECKS_FIRST)
    write("bunfig.toml", 'preload = ["./a.js"]')
    write("lib/sitecustomize.py", "post()")
    assert status_of(kg, "cd <here> && node job.js && python3 job.py") == "guarded"
    assert status_of(kg, f"cd <here> && {command}") == "unknown"


def test_a_script_that_only_starts_a_guarded_one_is_guarded(kg):
    write("job.py", CHECKS_FIRST)
    script("job", '#!/bin/sh\ncd "$(dirname "$0")"\nexec python3 job.py\n')
    assert status_of(kg, "<here>/job") == "guarded"


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("<kg> run x -- docker exec db job", "docker"),
        ("<kg> run x -- sh -c 'cd / && sudo docker compose up'", "docker"),
        ("<kg> check && timeout 5 ssh host job", "ssh"),
        ("<kg> run x -- <here>/job", "kubectl"),
        ("<kg> run x -- python3 <here>/job.py", "ssh"),
        ("<kg> run x -- systemctl start job", "systemctl"),
    ],
)
def test_work_that_is_handed_to_another_daemon_gets_a_note(kg, command, program):
    script("job", "#!/bin/sh\nkubectl exec pod -- job\n")
    write("job.py", "import subprocess\nsubprocess.run(['ssh', 'host', 'job'])\n")
    handed, local = findings(kg, "crontab", table(kg, command, "<kg> run y -- echo docker"))
    assert handed.assessment.status == "guarded"
    assert f"hands work to {program}," in handed.assessment.notes[-1]
    assert not local.assessment.notes
