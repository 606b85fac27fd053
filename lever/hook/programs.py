"""What the hook knows of common programs. One that it does not know may write what it is given."""

import os


class Blocked(Exception):
    """Says why, to the agent."""


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Their arguments are text or files to read, never commands.
READERS = _names(
    "echo printf cat bat head tail less more ls ll tree stat file du df wc diff cmp grep egrep "
    "fgrep rg ag ack jq cut tr column nl od xxd hexdump strings md5sum sha1sum sha256sum shasum "
    "cksum readlink realpath dirname basename test [ [[ which type whereis man pwd true false : "
    "lsof pgrep ps case sleep date exit return"
)
# These only read too, unless they are given one of the options beside them.
READERS_UNLESS = {
    "sed": ("-i", "--in-place"),
    "yq": ("-i", "--inplace"),
    "awk": ("-i",),
    "gawk": ("-i",),
    "sort": ("-o", "--output"),
}
# They run the command that follows their own options.
WRAPPERS = _names(
    "sudo doas env nohup time timeout nice ionice setsid stdbuf unbuffer command builtin exec "
    "xargs busybox uvx if then else elif do while until ! { export local declare readonly"
)
OPTIONS_WITH_VALUE = _names("-C -u -g -n -I -P -k -s -d --from --with")
SHELLS = _names("sh bash dash zsh ksh fish at batch ssh source .")
INTERPRETERS = ("python", "node", "perl", "ruby", "deno", "bun", "php", "lua", "expect", "tsx")
COPIERS = _names("cp install rsync scp ln mv")
# Given a folder, they reach what is inside it.
SWEEPERS = _names("rm rmdir mv shred trash trash-put chmod chown chgrp chattr")
FILE_TOOLS = SWEEPERS | COPIERS | _names("touch mkdir tee truncate unlink dd gh curl wget")
GIT_WRITES = _names("rm mv checkout restore clean init clone stash apply")
OPERATOR_COMMANDS = _names("resume approve deny extend apply alive recover token")
OPERATOR_WORDS = {
    "directive": ("remove",),
    "audit": ("--forget",),
    "hosts": ("move", "forget"),
    "init": ("apply", "--grants=apply"),
    "adopt": ("--write", "--undo"),
    "hook": ("--install",),
}
# In a program given on the command line, these show that it changes files or runs commands.
CHANGES_FILES = (
    r"unlink|remove|rename|replace|rmtree|rmdir|\brm|delete|truncate|write|append|chmod|touch|"
    r"copy|move|connect|system|spawn|exec|subprocess|popen|"
    r"""['"](?:[wax]b?\+?|rb?\+|>>?)['"]"""
)


def refuse_governing(words: list[str], *, is_program: bool = False) -> None:
    for place, word in enumerate(words):
        if not is_killgate(word):
            continue
        rest = words[place + 1 : place + 33]
        name = (killgate_operands(rest) or ["console" if is_program else ""])[0]
        if {"--help", "-h", "--version", "--read-only"}.intersection(rest) and is_program:
            return
        deed = next((word for word in OPERATOR_WORDS.get(name, ()) if word in rest), "")
        if deed or name in OPERATOR_COMMANDS or name == "console":
            raise Blocked(f"`killgate {f'{name} {deed}'.strip()}` is for the operator alone")


def is_killgate(word: str) -> bool:
    """Also with a version, as `uvx` and `pipx run` take it."""
    return os.path.basename(word).replace("==", "@").partition("@")[0] == "killgate"


def killgate_operands(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for last, word in pairs if word[:1] != "-" and last not in ("--home", "--scope")]


def only_reads(program: str, arguments: list[str]) -> bool:
    if program == "sqlite3":
        return not {"-readonly", "--readonly"}.isdisjoint(arguments)
    if writing := READERS_UNLESS.get(program):
        short = "".join(word for word in arguments if word[:1] == "-" and word[:2] != "--")
        return not (writing[0][1] in short or any(w.startswith(writing) for w in arguments))
    return program in READERS


def is_option(word: str, before: str) -> bool:
    takes_value = before in OPTIONS_WITH_VALUE
    is_program = os.path.basename(word) in {"killgate", *FILE_TOOLS, *SHELLS}
    return not is_program and (word[:1] == "-" or word[:1].isdecimal() or takes_value)


def operands_of(arguments: list[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def attached_values(arguments: list[str]) -> list[str]:
    """As in --output=FILE, of=FILE and -oFILE."""
    long = [word.partition("=")[2] for word in arguments if word.startswith(("--", "of="))]
    return long + [
        word[2:] for word in arguments if word.startswith(("-o", "-O", "-C", "-t")) and "/" in word
    ]


def cut(words: list[str], at: str) -> tuple[list[str], list[str]]:
    place = words.index(at) if at in words else len(words)
    return words[:place], words[place + 1 :]
