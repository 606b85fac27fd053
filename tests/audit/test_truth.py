"""Jobs are really run during a pause, and the audit must agree with what they did."""
# ruff: noqa: E501  (one case a line)

import shutil
import sys
from pathlib import Path

import pytest

from support.schedules import filled, findings, run_job, script, table, write
from support.shell import PROGRAM, Shell

# ¶ is a line break, and § begins another file. `post`, or writing to `ran`, is the job's work.
# A `gap` does stop, but has more than imports, constants and definitions before its check.
DASH = r"""
acts   if [[ -e $F ]]; then exit; fi¶post
acts   killgate check &>/dev/null || exit¶post
acts   killgate check && true &>/dev/null && post
acts   source ./paused.sh¶exit_if_paused x¶post
acts   [ -e $F ] && [ a == a ] && exit¶post
stops  killgate run x -- post &>/dev/null
"""
BASH = r"""
acts   [ -e $F] || post
acts   [ -e $F || -e $F.fleet ] || post
acts   H=<home>; HOME=$H¶[ -e "${X:-~/PAUSED}" ] || post
acts   [ -e $F ] && echo paused >> missing/x.log && exit¶post
acts   killgate run x -- true >> ran.csv
acts   killgate check || { echo x; exit; } >> ran
acts   killgate check || cat <<E >> ran¶x¶E
acts   f() { :; } > ran¶f¶killgate check || exit
acts   set -e¶x=$(killgate check; post)
acts   /moved/killgate check¶if [ $? -eq 1 ]; then exit; fi¶post
acts   for i in 1; do for j in 1; do [ -e $F ] && break 2; done; exit; done¶post
acts   f() { [ -e $F ] && continue; }¶for i in 1 2; do f; post; done
acts   for i in 1 2 3 4 5; do [ -e $F ] || post; F=/x; done
acts   G=/x¶[ -n "$X" ] && G=$F¶[ -e $G ] && exit¶post
acts   G=/x¶f() { [ -n "$X" ] || return; G=$F; }¶f¶[ -e $G ] && exit¶post
acts   [ -n "$X" ] && set -e¶killgate check¶post
acts   [ -n "$X" ] && . ./paused.sh¶exit_if_paused x¶post
acts   if [ -n "$X" ]; then f() { killgate check || exit; }; fi¶f¶post
acts   export $(cat env)¶killgate check || exit¶post§env:KILLGATE_HOME=<other>
acts   killgate check || ./logger§logger:#!/bin/sh¶post
acts   python3 c.py && post§c.py:import killgate¶if killgate.is_paused(): raise SystemExit
acts   python3 c.py && post§c.py:import killgate¶def main():¶ if killgate.is_paused(): return¶ exit(0)¶main()
acts   python3 -m pkg§pkg/__init__.py:open("ran", "w")§pkg/__main__.py:import killgate¶killgate.exit_if_paused("x")
acts   BASH_ENV=e bash j§j:killgate check || exit§e:post
acts   BASH_ENV='$PWD/e' bash j§j:killgate check || exit§e:post
acts   export BASH_ENV=e¶./j§j:#!/usr/bin/env bash¶killgate check || exit§e:KILLGATE_HOME=<other>; post
acts   export $(cat env)¶[ -e $F ] && exit¶post§env:F=/x
acts   export $(echo F=/x)¶[ -e $F ] && exit¶post
acts   [ -e $F ] && logger -p no.such paused && exit¶post
acts   [ -e <home>/missing/../PAUSED ] || post
acts   c() { :; }¶trap c EXIT¶c() { post; }¶killgate check || exit
acts   bash -n j && post§j:killgate check
acts   bash -norc j¶killgate check§j:post
acts   ./timeout 5 killgate run x -- true§timeout:#!/bin/sh¶post
acts   set -e¶shopt -uo errexit¶killgate check¶post
acts   f() { [ -e $F ] && return 256; return 1; }¶f && post¶killgate check
stops  killgate run x -- post >> x.txt
stops  BASH_ENV=e bash j§j:killgate check || exit¶post§e:export A=1
stops  BASH_ENV=missing bash j§j:killgate check || exit¶post
gap    export $(grep -v '^#' env | xargs)¶[ -e $F ] && exit¶post§env:A=1
stops  [ -e $F ] && { logger -p no.such paused; exit; }¶post
stops  [ -e <home>/../home/PAUSED ] || post
gap    python3 c.py && post§c.py:import killgate, sys¶sys.exit(1 if killgate.is_paused() else 0)
stops  cd . && . ./paused.sh && exit_if_paused x && post
gap    die() { echo "$1" >&2; exit 1; }¶[ -n "$F" ] || die "no F"¶killgate check || exit¶post
gap    trap 'echo failed' ERR¶killgate check || exit¶post
stops  ok() { killgate check; return $?; }¶ok || exit¶post
stops  killgate check¶case $? in 0) ;; *) exit;; esac¶post
stops  killgate check¶if [ $? -gt 0 ]; then exit; fi¶post
stops  exec > >(tee -a x.log) 2>&1¶if [ -e $F ]; then cat $F; exit; fi¶post
stops  pgrep -x none || killgate run x -- post || echo failed
"""
ZSH = r"""
acts   T="test -e $F"¶$T && exit¶post
acts   FLAGS="$F $F.fleet"¶for f in $FLAGS; do [ -e "$f" ] && exit; done¶post
stops  [[ -e $F ]] && exit¶post
"""
PYTHON = r"""
acts   if os.system("killgate check") == 1: exit()¶post()
acts   try:¶ os.environ["X"]¶ killgate.exit_if_paused("x")¶except KeyError: pass¶post()
acts   try:¶ import absent¶ killgate.exit_if_paused("x")¶except Exception: pass¶post()
acts   try: subprocess.run(["/moved/killgate", "check"], check=True)¶except OSError: pass¶post()
acts   from subprocess import CalledProcessError as E¶try: subprocess.check_call(["killgate", "check"])¶except E: pass¶post()
acts   def f():¶ try: killgate.exit_if_paused("x")¶ finally: return¶f()¶post()
acts   async def ask(): killgate.exit_if_paused("x")¶ask()¶post()
acts   if killgate.is_paused(): SystemExit(0)¶post()
acts   G = "/x"¶class C: G = F¶if os.path.exists(G): exit()¶post()
acts   def d(f): post()¶@d¶def g(): pass¶killgate.exit_if_paused("x")
acts   import re¶re.sub("a", lambda m: post(), "a")¶killgate.exit_if_paused("x")
acts   import argparse¶argparse.FileType("w")("ran")¶killgate.exit_if_paused("x")
acts   from pkg import a¶killgate.exit_if_paused("x")§pkg/__init__.py:open("ran", "w")§pkg/a.py:
acts   import pkg¶killgate.exit_if_paused("x")§pkg/__init__.py:from .a import x§pkg/a.py:x = open("ran", "w")
acts   sys.path.insert(0, str(Path(__file__).parents[0] / "lib"))¶import a¶killgate.exit_if_paused("x")§lib/a.py:open("ran", "w")
acts   if not killgate.is_paused(): import a¶else: import a§a.py:open("ran", "w")
acts   for i in range(2):¶ if killgate.is_paused(): break¶else: exit()¶post()
acts   for i in range(2):¶ if not os.path.exists(F): post()¶ F = "/x"
acts   os.environ.update(KILLGATE_HOME="<other>")¶killgate.exit_if_paused("x")¶post()
acts   killgate.exit_if_paused("x", None, "<other>")¶post()
acts   import logging¶logging.basicConfig(filename="ran", filemode="w")¶killgate.exit_if_paused("x")
acts   import logging¶logging.FileHandler("ran", "w")¶killgate.exit_if_paused("x")
acts   import typing¶typing.cast(Path, Path("ran")).touch()¶killgate.exit_if_paused("x")
acts   import dataclasses¶dataclasses.make_dataclass("A", ["p"])(Path("ran")).p.touch()¶killgate.exit_if_paused("x")
gap    import logging¶logging.basicConfig(filename="x.log", filemode="w")¶killgate.exit_if_paused("x")¶post()
gap    os.chdir("<here>")¶killgate.exit_if_paused("x")¶post()
gap    import json¶with open("c.json") as f: C = json.load(f)¶killgate.exit_if_paused("x")¶post()§c.json:{}
gap    if len(sys.argv) > 1: print("usage"); exit(2)¶killgate.exit_if_paused("x")¶post()
gap    import argparse¶argparse.ArgumentParser().set_defaults(func=post)¶killgate.exit_if_paused("x")¶post()
gap    def ask(): return os.path.exists(F) or os.path.exists(F + ".a")¶paused = ask()¶if paused is True: exit()¶post()
gap    import a, b¶b.ask()¶post()§a.py:import b§b.py:import killgate¶def ask(): killgate.exit_if_paused("x")
stops  import asyncio¶async def ask(): killgate.exit_if_paused("x")¶async def main(): await ask(); post()¶asyncio.run(main())
"""
NODE = r"""
acts   async function go() { return !isPaused(); }¶if (go()) post();
acts   async function ask() { if (isPaused()) throw 1; }¶ask().catch(() => {});¶post();
acts   if (require("child_process").spawnSync("/moved/killgate", ["check"]).status) process.exit();¶post();
acts   try { JSON.parse("{"); exitIfPaused("x"); } catch {}¶post();
acts   try { if (isPaused("Not a scope")) process.exit(); } catch {}¶post();
acts   class A { static x = post(); }¶exitIfPaused("x");
acts   const { a = post() } = {};¶exitIfPaused("x");
acts   Object.freeze({ post }).post();¶exitIfPaused("x");
acts   for (let i = 0; i < 1; exitIfPaused("x")) post();
acts   import("./a.cjs");¶post();§a.cjs:require("./paused.cjs").exitIfPaused("x")
acts   if (fs.existsSync(process.env.UNSET + F)) process.exit();¶post();
acts   const o = { get a() { post(); } };¶o.a;¶exitIfPaused("x");
acts   const x = null;¶x?.trim(exitIfPaused("x"));¶post();
gap    const o = { get a() { return 1; } };¶exitIfPaused("x");¶post();
gap    if (isPaused() === true) return;¶post();
gap    for (const f of [F, F + ".a"]) if (fs.existsSync(f)) process.exit();¶post();
gap    const c = JSON.parse(fs.readFileSync("c.json"));¶process.on("SIGTERM", () => process.exit());¶exitIfPaused("x");¶post();§c.json:{}
stops  async function main() { exitIfPaused("x"); post(); }¶main().then(() => console.log("done")).finally(() => process.exit());
gap    require("./a.cjs").ask();¶post();§a.cjs:function ask() { require("./paused.cjs").exitIfPaused("x"); }¶module.exports = { ask };
"""
OPENINGS = {
    "dash": "F=<home>/PAUSED",
    "bash": "F=<home>/PAUSED",
    "zsh": "F=<home>/PAUSED",
    "python3": 'import killgate, os, subprocess, sys¶from pathlib import Path¶F = "<home>/PAUSED"¶def post(): open("ran", "w")',
    "node": 'const fs = require("fs"), { isPaused, exitIfPaused } = require("./paused.cjs"), F = "<home>/PAUSED";¶function post() { fs.writeFileSync("ran", ""); }',
}
CASES = [
    (interpreter, *line.split(None, 1))
    for interpreter, text in zip(OPENINGS, (DASH, BASH, ZSH, PYTHON, NODE), strict=True)
    for line in text.strip().splitlines()
]


@pytest.fixture(scope="module")
def kg(tmp_path_factory):
    folder = tmp_path_factory.mktemp("truth")
    shell = Shell(folder / "home").init()
    Shell(folder / "other").init()
    for name, language in (("paused.sh", "sh"), ("paused.cjs", "js")):
        write(folder / name, shell("reader", language, code=0).stdout)
    (shell.home / "PAUSED").touch()
    return shell


@pytest.mark.parametrize(("interpreter", "expected", "code"), CASES)
def test_a_job_is_guarded_only_if_a_pause_really_stops_it(kg, interpreter, expected, code):
    program = sys.executable if interpreter == "python3" else shutil.which(interpreter)
    if not program:
        pytest.skip(f"there is no {interpreter}")
    code = f"job:{OPENINGS[interpreter]}¶{code}§bin/post:#!/bin/sh¶touch ran"
    for file in filled(kg, code).replace("<other>", str(kg.home.parent / "other")).split("§"):
        name, _, text = file.partition(":")
        script(name, text.replace("¶", "\n") + "\n")
    for reader in kg.home.parent.glob("paused.*"):
        shutil.copy(reader, ".")
    path = f"<here>/bin:{Path(PROGRAM).parent}:/usr/bin:/bin"
    [finding] = findings(kg, "crontab", table(kg, f"cd <here> && PATH={path} {program} job"))
    run_job(finding.job)
    acted = any(Path().glob("ran*"))
    assert (acted, finding.is_gap) == (expected == "acts", expected != "stops"), (
        finding.assessment.why
    )
