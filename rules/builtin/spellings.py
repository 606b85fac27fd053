"""Match a command's words against the spellings of rules.

A rule's `spellings` maps programs, with spaces between them, to a list of spellings. The program
`*` is any program that no rule names. A spelling is a list of terms, all of which must hold:

| Term     | Holds if                                                                     |
|----------|------------------------------------------------------------------------------|
| `a\\|b.*` | this regular expression is the whole of some word; `--x=y` is two words      |
| `^term`  | it is one of the subcommands: the first three words, up to the first option  |
| `!term`  | the term does not hold                                                       |
| `@fact`  | `remote`: it runs over ssh. `unknown`: a word is worked out as the line runs |
|          | `local`: it names this machine, or a cluster on it, as its target            |
"""

import os
import re
from itertools import takewhile

from killgate.core.shell import interpreters, launchers, options
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.core.text import clipped
from killgate.rules.builtin.rule import BuiltinRule

_PRETENDING = (
    *("--help", "-help", "--version", "--dry-run", "-dry-run", "--dryrun", "--dry", "--what-if"),
    *("-WhatIf", "--preview", "--preview-only", "--noop", "--pretend", "--simulate", "--check"),
    *("--syntax-check", "--list-tasks", "--generate-cli-skeleton", "--just-print", "--validate"),
    "--dryRun",
)
# What follows one of these subcommands is the thing to be read, whatever it is called.
_READING = "help get list ls describe show view status inspect explain can-i history diff info test"
_LOCAL = (
    r"(\w+://)?([^/@]*@)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])([:/].*)?|--local|local"
    r"|kind-.*|k3d-.*|minikube|docker-desktop|rancher-desktop|orbstack|colima"
)
_OWN_VERBS = ("publish", "task", "deploy")  # to bun and deno, these are not the names of scripts
# A package manager runs these by name, as in `pnpm prisma`.
_PROJECT_TOOLS = (
    "prisma drizzle-kit knex supabase vercel netlify wrangler firebase cdk sst serverless sls "
    "lerna changeset semantic-release release-it"
)
_SUMMARY_LENGTH = 120


class Words:
    """A command as spellings see it. `python -m twine` is `twine`, and `php artisan` `artisan`."""

    def __init__(self, command: ShellCommand) -> None:
        argv = command.argv
        invocation = interpreters.invocation_of(argv)
        if invocation and (invocation.module or invocation.script) and argv[1] not in _OWN_VERBS:
            argv = [invocation.module or invocation.script, *invocation.arguments]
        if argv[0] in ("pnpm", "yarn", "bun") and argv[1:] and argv[1] in _PROJECT_TOOLS.split():
            argv = argv[1:]
        self.program = _plain_name(argv[0])
        self.arguments = argv[1:]
        self.assignments = _assignments(command)
        self.is_remote = command.elsewhere == launchers.HOST
        self.all = _split(argv[1:])
        self.subcommands = list(takewhile(lambda word: word[:1] != "-", self.all))[:3]
        self.summary = summary_of(" ".join(argv))

    @property
    def only_pretends(self) -> bool:
        """Whether it asks for help or a dry run."""
        for word in self.arguments:
            name = word.partition("=")[0]
            if name in _PRETENDING and not options.is_turned_off(self.arguments, name):
                # With a value after it, --version says which release to act on.
                return name != "--version" or word == self.arguments[-1] == name
        return self.arguments[-1:] == ["-h"] or "help" in (self.arguments[:1] + self.arguments[-1:])

    def fit(self, spelling: str) -> bool:
        """Whether each term of a spelling holds."""
        return all(map(self._holds, spelling.split()))

    def _holds(self, term: str) -> bool:
        if term.startswith("!"):
            return not self._holds(term[1:])
        if term == "@remote":
            return self.is_remote
        if term == "@unknown":
            return any(UNKNOWN in word for word in self.all)
        if term == "@local":
            return not self.is_remote and self._holds(_LOCAL)
        words = self.subcommands if term.startswith("^") else self.all
        return any(map(re.compile(term).fullmatch, words))


def summary_of(text: str) -> str:
    """A command or a statement, short enough to name what is at stake."""
    return clipped(text.replace(UNKNOWN, "…"), _SUMMARY_LENGTH)


def first_match(words: Words, rules: list[BuiltinRule]) -> BuiltinRule | None:
    """The first of the rules that has a spelling which fits."""
    by_program = [
        (programs.split(), rule, spellings)
        for rule in rules
        for programs, spellings in rule.spellings.items()
    ]
    is_named = any(words.program in programs for programs, _, _ in by_program)
    for programs, rule, spellings in by_program:
        if (words.program if is_named else "*") in programs and any(map(words.fit, spellings)):
            return rule
    return None


def _plain_name(program: str) -> str:
    """Without its folder, version or ending: `bin/deploy.sh` is `deploy`, `mkfs.ext4` is `mkfs`."""
    name = os.path.basename(program.removesuffix("@latest"))
    return name.partition("@")[0].partition(".")[0]


def _assignments(command: ShellCommand) -> list[str]:
    inherited = _assignments(command.parent) if command.parent else []
    return inherited + command.assignments + (command.launch.assignments if command.launch else [])


def _split(arguments: list[str]) -> list[str]:
    words: list[str] = []
    for word in arguments:
        is_subcommand = len(words) < 4 and not any(earlier[:1] == "-" for earlier in words)
        if is_subcommand and word in _READING.split() and not (word == "test" and words):
            return [*words, word]
        words += word.split("=", 1) if word.startswith("-") else [word]
    return words
