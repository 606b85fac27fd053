"""The docs' examples run, their links lead somewhere, and nothing is left out of them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import inspect

import killgate
from killgate.cli.commands import COMMANDS
from killgate.cli.completion import words_of
from killgate.engine.parsing import toml_file
from killgate.engine.policy.settings import Policy

from support.council import command_seat, external_seats, python_seat, says, yes
from support.shell import PROGRAM

ROOT = Path(__file__).parent.parent.parent
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
TEXTS = {name: path.read_text() for name, path in PAGES.items()}
EVERYTHING = "\n".join(TEXTS.values())
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"], "js": ["node", "-e"]}


def blocks(page, info):
    return re.findall(rf"^```({info})\n(.*?)^```$", TEXTS[page], re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, r"\w+ tested")])
def test_the_examples_run(bare, page):
    kg = bare.init(command_seat("agreeable", says(yes())))
    env = kg.environment(operator=True, PATH=f"{Path(PROGRAM).parent}:{os.environ['PATH']}")
    for info, code in blocks(page, r"\w+ tested"):
        runner = RUNNERS[info.split()[0]]
        if not shutil.which(runner[0]):
            pytest.skip(f"{runner[0]} is not installed")
        done = subprocess.run([*runner, code], env=env, input="", capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), code
        assert done.stdout or " > " in code or "assert" in code, code
    assert all(ruling["data"]["status"] == "authorized" for ruling in kg.records("ruling"))


@pytest.mark.parametrize("page", [page for page in PAGES if page != "console.md"])
def test_each_sample_policy_is_valid(page):
    for _, text in blocks(page, "toml"):
        toml_file.load(text, Policy, page)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_each_command_with_all_its_options(command):
    rows = re.findall(rf"^\| `{command}\b.*", TEXTS["reference.md"], re.M)
    words = set(words_of(command)) - {"--help", "--home", "--json"}
    assert rows
    assert words <= set(re.findall(r"[\w-]+", " ".join(rows)))


def settings_in(shape):
    if isinstance(shape, inspect.StructType):
        for field in shape.fields:
            yield field.name
            yield from settings_in(field.type)
    for inner in ("type", "item_type", "value_type"):
        if hasattr(shape, inner):
            yield from settings_in(getattr(shape, inner))
    for option in getattr(shape, "types", ()):
        yield from settings_in(option)


def test_every_setting_and_public_name_is_documented():
    names = {*settings_in(inspect.type_info(Policy)), *killgate.__all__}
    assert len(names) > 60
    assert [
        n
        for n in names
        if not re.search(rf"(^|[`\[.{{] ?|, ){n}(\]|`| +=|\.|\()", EVERYTHING, re.M)
    ] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [page for page in list(PAGES)[1:] if f"docs/{page}" not in TEXTS["README.md"]] == []


def test_the_sample_seats_vote(bare):
    [(_, seat)], [(_, votes), *_] = blocks("council.md", "python"), blocks("council.md", "json")
    Path("votes.json").write_text(votes)
    kg = bare.init(python_seat("rules", seat) + external_seats(["opus"]))
    kg("decide", "post it", "--votes", "votes.json", code=0)
    risky = kg("decide", "tidy", "--votes", "votes.json", "--", "echo", "DROP", "TABLE", code=77)
    assert "rules dissents" in risky.stderr
    assert "--votes" in kg("decide", "post it", code=77).stdout
