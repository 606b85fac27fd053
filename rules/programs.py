"""What is known of common programs. One that is not known may write whatever it is given."""

import os

from killgate.core.shell import interpreters, options
from killgate.core.shell.options import Options, values


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


# They may look at a file's name, size and dates, but never into it.
LISTERS = _names(
    "echo printf ls ll eza tree stat du df readlink realpath dirname basename test [ [[ which type "
    "whereis lsof find cd pushd popd export local declare readonly"
)
# Their arguments are text or files to read, never commands.
READERS = LISTERS | _names(
    "cat zcat tac bat head tail less more file wc diff cmp comm paste grep egrep fgrep rg ag ack "
    "jq cut tr column nl od xxd hexdump strings md5sum sha1sum sha256sum shasum cksum man pwd true "
    "false : pgrep ps sleep date exit return read source . base64 fold rev delta difft colordiff "
    "gron jless json_pp yamllint shellcheck cloc tokei command"
)
# These only read too, unless they are given one of the options beside them.
_READERS_UNLESS = {
    "sed": "-i --in-place",
    "yq": "-i --inplace --in-place",
    "awk": "-i",
    "gawk": "-i",
    "sort": "-o --output",
    "prettier": "-w --write",
    "eslint": "--fix -o --output-file",
    "jsonlint": "-i --in-place",
    "biome": "--write --fix --apply",
}
# By convention, any other program only reads if its name or arguments say check, and not write.
_CHECKING = _names("--check --dry-run --list-different --validate check lint validate verify")
_FIXING = _names("--write -w --fix --in-place -i --output -o")
VERSION_CONTROL = _names("git jj hg svn sl fossil bzr gh glab tea")
# Everything that they are given is a message for a person.
MESSENGERS = _names(
    "notify-send terminal-notifier say espeak spd-say logger wall zenity kdialog mail mailx "
    "sendmail ntfy apprise pbcopy xclip wl-copy cowsay figlet"
)
# Any of their arguments may be a shell line.
TERMINALS = _names("tmux screen zellij xterm gnome-terminal konsole kitty wezterm fish entr")
COPIERS = _names("cp install rsync scp ln mv")
# Each replaces a file with one that has this ending, or if it is named un-, the other way round.
COMPRESSORS = {
    **dict.fromkeys(("gzip", "gunzip", "pigz", "unpigz"), ".gz"),
    **dict.fromkeys(("bzip2", "bunzip2"), ".bz2"),
    **dict.fromkeys(("xz", "unxz"), ".xz"),
    **dict.fromkeys(("zstd", "unzstd"), ".zst"),
}
# Given a second operand, they write to it.
FILTERS = ("uniq", "xxd")
# Subcommands of any program: with the first it copies into its last operand, and with the second
# it only reads the folders that it is given.
COPYING_VERBS = _names("cp copy sync mirror")
BACKUP_VERBS = _names("backup snapshot archive upload pack put")
# Given a folder, they reach what is inside it.
SWEEPERS = _names("rm rmdir mv zip shred trash trash-put chattr")
FILE_TOOLS = (
    SWEEPERS
    | COPIERS
    | _names("touch mkdir tee truncate unlink dd curl wget tar chmod chown chgrp")
)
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
    "xxd": "-c -g -l -o -s -n",
    "uniq": "-f -s -w --skip-fields --skip-chars --check-chars",
    "tar": "-f -C -T -X -I --file --directory --exclude",
    "git": "-C -c -m --git-dir --work-tree --namespace --config-env --message",
    "json.tool": "--indent",
}
GIT_GLOBAL_OPTIONS = _WITH_VALUE["git"]


def only_reads(program: str, arguments: list[str]) -> bool:
    """Whether the command leaves the files that it is given as they are."""
    if program in READERS or program in MESSENGERS:
        return True
    if program in FILE_TOOLS:
        return False
    if program == "sqlite3":
        return "-readonly" in arguments or "--readonly" in arguments
    given = options_of(program, arguments)
    if program in _READERS_UNLESS:
        return not values(given, *_READERS_UNLESS[program].split())
    if program == "json.tool":  # a second operand is its output
        return len(values(given, "")) < 2
    words = {option for option, _ in given} | set(values(given, "")[:1])
    script = arguments[0] if arguments and interpreters.family_of(program) else program
    words.update(os.path.basename(script).replace("_", "-").replace(".", "-").split("-"))
    return bool(words & _CHECKING) and not words & _FIXING


def options_of(program: str, arguments: list[str]) -> Options:
    """A command's options and operands."""
    with_value = _WITH_VALUE.get(program, "--exclude")
    if program == "tar" and arguments and arguments[0].isalpha():  # as in `tar cfz FILE`
        rest = iter(arguments[1:])
        bare = [f"-{letter}" for letter in arguments[0]]
        first = [(name, next(rest, "") if name in with_value.split() else "") for name in bare]
        return first + options.anywhere(list(rest), with_value)
    return options.anywhere(arguments, with_value)


def copied(given: Options) -> tuple[list[str], str]:
    """The sources of a copy or move, and its target."""
    target = [folder for folder in values(given, "-t", "--target-directory") if folder]
    *sources, last = values(given, "") + target or [""]
    return sources, last


def tar_packs(given: Options) -> bool:
    """Whether `tar` puts files into an archive."""
    return bool(values(given, "-c", "-r", "-u", "--create", "--append", "--update"))


def tar_members(given: Options) -> list[str]:
    """The paths that `tar` is given, each in the folder of the `-C` before it."""
    folder, members = "", []
    for option, value in given:
        if option in ("-C", "--directory"):
            folder = os.path.join(folder, value)
        elif not option:
            members.append(os.path.join(folder, value))
    return members


def attached_values(arguments: list[str]) -> list[str]:
    """The files in --output=FILE, of=FILE and -oFILE."""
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


def _without_exclusions(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for last, word in pairs if "--exclude" not in (last, word.partition("=")[0])]
