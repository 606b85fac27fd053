"""The shell reader: which commands a line runs, and which script files."""

import subprocess
from pathlib import Path

import pytest

from killgate.core.shell import launchers, walk
from killgate.core.shell.mentions import script_files
from killgate.core.shell.tree import UNKNOWN, TooComplexError

WORDS = r"""
a "b c" 'd'"e"\ f '' ""
$A "$A" x${A}y "${NONE:-one two}" ${NONE:-"one two"} ${EMPTY} "$EMPTY"
$'a\tb\'c' "a\"b\$c\d" "it's $B" '$B'
a$'\x9'b $'\x41\101\501' $'\7'
{a,b}{1,2} "{a,b}" ~ ~/x "~" a~
*.txt "*.txt" ?.txt [ab].txt *.none
"$(echo "a  b")" $(echo a b) `echo c` $(dirname /a/b) ${B%/*}
"${LIST[@]}" ${LIST[1]} a#b # comment
""".strip().splitlines()


@pytest.mark.parametrize("words", WORDS)
def test_words_expand_as_they_do_in_bash(words, tmp_path):
    (tmp_path / "a.txt").touch()
    (tmp_path / "b.txt").touch()
    line = f"A='1 2'; B=/x/y; EMPTY=; LIST=(p 'q r'); printf '%s\\n' {words}"
    environment = {"HOME": str(tmp_path)}
    bash = subprocess.run(
        ["/bin/bash", "-c", line], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    printf = walk.commands(line, str(tmp_path), environment)[-1]
    assert printf.argv[2:] == bash.stdout.splitlines()


PATTERNS = r"""
* .* */ */* ./*/*.md ../*/a* [^a]* [!a]* []a]* [a-c]* [c-a]* [ [[:lower:]]* [^[:upper:][:digit:]]*
!(a*) !(*.txt|sub) @(a|B).* +([a-z]).txt ?(a)*.md *(a|b).txt @(.env|sub)  !(@(a|ab).txt) sub/!(x)
!("a.txt"|$KEPT) "@(a)"* "x (1)"* ** **/ **/*.md sub/** sub/**/*.md b* none/*
""".strip().splitlines()


@pytest.mark.parametrize(
    "setting",
    [
        ":",
        "shopt -s dotglob globstar",
        "shopt -qs nocaseglob",
        "shopt -s dotglob; shopt -u dotglob",
    ],
)
@pytest.mark.parametrize("patterns", PATTERNS)
def test_patterns_match_what_they_do_in_bash(patterns, setting, tmp_path):
    folder = tmp_path / "top"
    (folder / "sub/deep").mkdir(parents=True)
    for name in [
        "a.txt",
        "ab.txt",
        "B.md",
        "1.md",
        ".env",
        "x (1).md",
        "sub/.b.md",
        "sub/c.md",
        "sub/deep/d.md",
    ]:
        (folder / name).touch()
    line = f"shopt -s extglob; KEPT=sub; {setting}\nprintf '%s\\n' {patterns}"
    bash = subprocess.check_output(["/bin/bash", "-c", line], cwd=folder, env={}, text=True)
    expected = [name for name in bash.splitlines() if name not in (".", "..")]  # before bash 5.2
    assert walk.commands(line, str(folder))[-1].argv[2:] == expected


def test_an_extended_pattern_cannot_match_without_end(tmp_path):
    (tmp_path / ("a" * 250)).touch()
    with pytest.raises(TooComplexError, match="too long"):
        walk.commands("ls " + "*(*(a)*(a))" * 20 + "b", str(tmp_path))


def test_the_folder_and_variables_carry_along_but_not_out_of_a_subshell():
    line = "cd api || exit; D=x; (cd /tmp; D=y; rm $D); rm $D $NOT_SET > out; env -C db rm z"
    found = [(c.folder, c.arguments) for c in walk.commands(line, "/p") if c.program == "rm"]
    assert found == [("/tmp", ["y"]), ("/p/api", ["x", UNKNOWN]), ("/p/api/db", ["z"])]


@pytest.mark.parametrize(
    ("line", "folders"),
    [
        ("cd new; run", "new ."),
        ("cd new && run", "new"),
        ("cd old; run", "old"),
        ("cd old new; run", "old ."),
        ("rm -r old; cd old; run", "old ."),
        ("[ -d new ] && cd new; run", "new ."),
        ("[ -d old ] && cd old; run", "old"),
        ("maybe && cd old; run", "old ."),
        ("mkdir -p new && cd new; run", "new"),
        ("mkdir -p new/deep; cd new; run", "new"),
        ("mkdir old && cd old; run", "old ."),
        ("maybe && mkdir new; cd new; run", "new ."),
        ("mkdir new; rmdir new; cd new; run", "new ."),
        ("cd $(mktemp -d new.XXX); run", "new.XXX"),
        ("pushd new; run", "new ."),
        ("pushd old; cd /; popd; run", "."),
        ("cd new || exit; run", "new"),
        ("cd new || return; run", "new ."),
        ("(cd new || exit); run", "."),
        ("die() { exit 1; }; cd new || die; run", "new"),
        ("go() { cd new || return; }; go; run", "new ."),
        ("eval 'cd new'; run", "new ."),
        ("if ! cd new; then exit; fi; run", "new"),
        ("for d in new; do cd $d || continue; run; done", "new"),
        ("set -eu; cd new; run", "new"),
        ("set -e; set +e; cd new; run", "new ."),
        ("set -e; cd new && make; run", "new ."),
    ],
)
def test_a_command_is_listed_in_each_folder_that_it_may_run_in(line, folders, tmp_path):
    (tmp_path / "old").mkdir()
    found = [Path(c.folder) for c in walk.commands(line, str(tmp_path)) if c.program == "run"]
    assert sorted(found) == sorted(tmp_path / folder for folder in folders.split())


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("d=b", "b"),
        ("maybe && d=b", "a b"),
        ("maybe || d=b", "a b"),
        ("maybe && d=b || d=c", "b c"),
        ("maybe && other=b", "a"),
        ("if maybe; then d=b; fi", "a b"),
        ("if maybe; then d=b; elif other; then d=c; else d=e; fi", "b c e"),
        ("case $x in 1) d=b;; 2) d=c;; esac", "a b c"),
        ("case $x in 1) d=b;; *) d=c;; esac", "b c"),
        ("case $x in 1) d=b;& *) d=$d$d;; esac", "aa b bb"),
        ("while maybe; do d=b; done", "a b"),
        ("e=b; while maybe; do d=$e; e=c; done", "a b c"),
        ("f() { d=b; }; f", "b"),
        ("f() { local d=b; }; f; d=c f", "a"),
        ("f() { local d=b; }; g() { d=c; f; }; g", "c"),
        ("f() { :; }; set -- b; f c; d=$1", "b"),
        ("for d in b c; do maybe && break; done", "b c"),
        ("d=$(maybe && echo b || echo c)", UNKNOWN),
    ],
)
def test_a_command_is_listed_with_each_value_that_a_variable_may_have(line, values):
    found = [c.argv[1] for c in walk.commands(f"d=a; {line}; run $d") if c.program == "run"]
    assert sorted(found) == values.split()


def test_past_many_branches_only_what_they_disagree_on_is_unknown():
    line = "d=a; " + "".join(f"maybe && v{n}=x; " for n in range(200)) + "v=0; maybe && v=1; "
    found = {tuple(c.arguments) for c in walk.commands(line + "run $d $v") if c.program == "run"}
    assert {d for d, _ in found} == {"a"}
    assert ("a", UNKNOWN) in found


def test_a_command_knows_its_launchers_and_its_streams():
    psql = walk.commands("echo 'select 1' | sudo ssh db 'psql >> log 2>&1'", "/p")[-1]
    assert [launch.name for launch in psql.launchers] == ["sudo", "ssh"]
    assert (psql.elsewhere, psql.folder) == (launchers.HOST, UNKNOWN)
    assert (psql.fed(), psql.appends, psql.overwrites) == (["select 1"], ["log"], [])


def test_commands_around_a_syntax_error_are_still_found():
    found = walk.commands("first\nfi ) ;; done\nif second; then third")
    assert [command.program for command in found if command.argv] == ["first", "second", "third"]


@pytest.mark.parametrize(
    "line",
    [
        "$(" * 5000,
        '"${a:-' * 5000,
        "if a; then " * 5000,
        "sudo " * 5000 + "ls",
        "eval " * 100 + "ls",
        "a=xx; " + "a=$a$a; " * 60,
        "f0() { :; }; " + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}; " for n in range(25)),
    ],
    ids=lambda line: line[:12],
)
def test_text_that_nests_or_grows_without_bound_is_refused(line):
    with pytest.raises(TooComplexError):
        walk.commands(line)


def test_a_file_name_pattern_cannot_search_without_end(tmp_path):
    (tmp_path / "loop").mkdir()
    for number in range(30):
        (tmp_path / "loop" / f"{number}").symlink_to(".")
    assert len(walk.commands("ls loop/*/*/", str(tmp_path))[0].arguments) == 900
    with pytest.raises(TooComplexError, match="folders"):
        walk.commands("ls loop/" + "*/" * 12 + "x", str(tmp_path))
    assert walk.commands("ls none/" + "*/" * 1500, str(tmp_path))[0].program == "ls"


@pytest.mark.parametrize(
    ("command", "script"),
    [
        (["./s.sh"], "s.sh"),
        (["bash", "-eo", "pipefail", "s.sh", "data.csv"], "s.sh"),
        (["python3.12", "-W", "ignore", "x.py"], "x.py"),
        (["uv", "run", "python", "-m", "x"], "x.py"),
        (["sudo", "-u", "me", "node", "x.js"], "x.js"),
        (["psql", "-d", "shop", "--file=x.sql"], "x.sql"),
        (["sh", "-c", "cd sub && source ./env"], "sub/env"),
        (["make", "deploy"], "Makefile"),
        ("psql < x.sql", "x.sql"),
        ("cat s.sh | sh", "s.sh"),
        ('eval "$(cat s.sh)"', "s.sh"),
        ('psql -c "$(<x.sql)"', "x.sql"),
        ("source <(cat s.sh)", "s.sh"),
        ("sqlite3 db '.read x.sql'", "x.sql"),
        ("python sub", "sub/__main__.py"),
        ("export PATH=sub:$PATH; env", "sub/env"),
        ('flock lock "$JOB"', "s.sh"),
        ("cat s.sh; ssh host ./s.sh; ./missing.sh; /bin/ls", None),
    ],
)
def test_the_scripts_that_a_command_would_run(command, script, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("s.sh", "x.py", "x.js", "x.sql", "sub/env", "Makefile", "sub/__main__.py"):
        (tmp_path / name).write_text("text\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "data.csv").write_text("text\n")
    found = script_files(command, str(tmp_path), {"JOB": "./s.sh", "PATH": ""})
    assert list(map(Path, found)) == ([tmp_path / script] if script else [])
