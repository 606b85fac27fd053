"""What the hook knows of common programs. One that it does not know may write what it is given."""

import os

Options = list[tuple[str, str]]  # in order, each with its value; an operand is the value of ""


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# They may look at a file's name, size and dates, but never into it.
LISTERS = _names(
    "echo printf ls ll eza tree stat du df readlink realpath dirname basename test [ [[ which type "
    "whereis lsof find cd pushd for case"
)
# Their arguments are text or files to read, never commands.
READERS = LISTERS | _names(
    "cat zcat tac bat head tail less more file wc diff cmp comm paste grep egrep fgrep rg ag ack "
    "jq cut tr column nl od xxd hexdump strings md5sum sha1sum sha256sum shasum cksum man pwd true "
    "false : pgrep ps sleep date exit return"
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
_WRAPPERS_VALUES = _names("-C -u -g -n -I -P -k -s -d --from --with")
SHELLS = _names("sh bash dash zsh ksh fish at batch ssh source .")
INTERPRETERS = ("python", "node", "perl", "ruby", "deno", "bun", "php", "lua", "expect", "tsx")
COPIERS = _names("cp install rsync scp ln mv")
# Given a folder, they reach what is inside it.
SWEEPERS = _names("rm rmdir mv zip shred trash trash-put chmod chown chgrp chattr")
FILE_TOOLS = SWEEPERS | COPIERS | _names("touch mkdir tee truncate unlink dd gh curl wget")
GIT_WRITES = _names("rm mv checkout restore clean init clone stash apply")
# The options that take a value, of the programs whose operands must be told apart.
_SEARCHING = "-e -f -m -A -B -C -d --regexp --file --max-count --context"
_WITH_VALUE = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), f"{_SEARCHING} --include --exclude --exclude-dir"),
    "rg": f"{_SEARCHING} -g -t -T -r -j -M --glob --iglob --type --type-not --max-depth --color",
    **dict.fromkeys(("ag", "ack"), "-m -A -B -C -G"),
    **dict.fromkeys(("cp", "mv", "ln", "install"), "-t --target-directory"),
    "rsync": "-e --exclude --include",
    "scp": "-P -i -o -F",
    "diff": "-x --exclude",
    "tar": "-f -C -T -X -I --file --directory --exclude",
}
# In a program given on the command line, these show that it changes files or runs commands.
CHANGES_FILES = (
    r"unlink|remove|rename|replace|rmtree|rmdir|\brm|delete|truncate|write|append|chmod|touch|"
    r"copy|move|connect|system|spawn|exec|subprocess|popen|"
    r"""['"](?:[wax]b?\+?|rb?\+|>>?)['"]"""
)


def only_reads(program: str, arguments: list[str]) -> bool:
    if program == "sqlite3":
        return not {"-readonly", "--readonly"}.isdisjoint(arguments)
    if writing := READERS_UNLESS.get(program):
        short = "".join(word for word in arguments if word[:1] == "-" and word[:2] != "--")
        return not (writing[0][1] in short or any(w.startswith(writing) for w in arguments))
    return program in READERS


def belongs_to_wrapper(word: str, before: str) -> bool:
    """An option or a number, as in `timeout -s 9 5m`, and not yet the command."""
    is_program = os.path.basename(word) in {"killgate", *FILE_TOOLS, *SHELLS}
    return not is_program and (
        word[:1] == "-" or word[:1].isdecimal() or before in _WRAPPERS_VALUES
    )


def options_of(program: str, arguments: list[str]) -> Options:
    with_value, rest = _WITH_VALUE.get(program, "").split(), iter(arguments)
    options: Options = []
    if program == "tar" and arguments and arguments[0].isalpha():  # as in `tar cfz FILE`
        bare = [f"-{letter}" for letter in next(rest)]
        options = [(option, next(rest, "") if option in with_value else "") for option in bare]
    for word in rest:
        if word == "--":
            options += [("", operand) for operand in rest]
        elif word.startswith("--"):
            option, _, value = word.partition("=")
            options.append((option, next(rest, "") if word in with_value else value))
        elif word.startswith("-") and word != "-":
            for end, letter in enumerate(word[1:], 2):
                if f"-{letter}" in with_value:
                    options.append((f"-{letter}", word[end:] or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
        else:
            options.append(("", word))
    return options


def values(options: Options, *names: str) -> list[str]:
    return [value for option, value in options if option in names]


def copied(options: Options) -> tuple[list[str], str]:
    """The sources, and the target."""
    target = [folder for folder in values(options, "-t", "--target-directory") if folder]
    *sources, last = values(options, "") + target or [""]
    return sources, last


def tar_packs(options: Options) -> bool:
    return bool(values(options, "-c", "-r", "-u", "--create", "--append", "--update"))


def tar_members(options: Options) -> list[str]:
    folder, members = "", []
    for option, value in options:
        if option in ("-C", "--directory"):
            folder = os.path.join(folder, value)
        elif not option:
            members.append(os.path.join(folder, value))
    return members


def operands_of(arguments: list[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def attached_values(arguments: list[str]) -> list[str]:
    """As in --output=FILE, of=FILE and -oFILE."""
    words = _without_exclusions(arguments)
    long = [word.partition("=")[2] for word in words if word.startswith(("--", "of="))]
    short = [word[2:] for word in words if word[:2] in ("-o", "-O", "-C", "-t") and "/" in word]
    return long + short


def named_files(words: list[str]) -> list[str]:
    """Each word, and its end if it is like if=FILE, @FILE or -fFILE."""
    kept = _without_exclusions(words)
    ends = [
        word.replace("@", "=").rpartition("=")[2] for word in kept if "=" in word or "@" in word
    ]
    return kept + ends + [word[2:] for word in kept if word.startswith("-") and "/" in word]


def cut(words: list[str], at: str) -> tuple[list[str], list[str]]:
    place = words.index(at) if at in words else len(words)
    return words[:place], words[place + 1 :]


def _without_exclusions(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for last, word in pairs if "--exclude" not in (last, word.partition("=")[0])]
