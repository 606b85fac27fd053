"""Which files the common file programs would delete or overwrite."""

import os
from itertools import islice

from killgate.core.shell import options
from killgate.core.shell.command import ShellCommand, find_roots, is_device
from killgate.core.shell.options import Options, values
from killgate.core.shell.tree import UNKNOWN
from killgate.core.text import counted
from killgate.rules import file_changes, programs
from killgate.rules.builtin import file_losses, places
from killgate.rules.builtin.files import DELETE, EDIT, OVERWRITE, PERMISSIONS
from killgate.rules.builtin.findings import Findings
from killgate.rules.saves.at_risk import MAX_SAVE_PATHS, MODE_ONLY, is_within, tree

_WITH_VALUE = {
    "sed": "-e -f -l --expression --file",
    "perl": "-e -E -I -M",
    "truncate": "-s -r --size --reference",
    "shred": "-n -s --iterations --size",
    "install": "-m -o -g -t --mode --owner --group --target-directory",
    "rsync": "-e -f --rsh --exclude --include --filter --exclude-from --chmod --backup-dir",
    "unzip": "-d -x -P",
    "curl": "-o --output -H -X -d -u -A -w -F -e -b -c -m",
    "wget": "-O --output-document",
    "sort": "-o --output -k -t",
}
_OUTPUT_OPTIONS = {"curl": "-o --output", "wget": "-O --output-document", "sort": "-o --output"}
_MOST_FOLLOWED = 500  # files compressed by one command


def examine(command: ShellCommand, findings: Findings) -> None:
    """Note what one of these programs would destroy."""
    program, arguments = command.program, command.arguments
    if program in _WITH_VALUE:
        given = options.anywhere(arguments, _WITH_VALUE[program])
    else:
        given = programs.options_of(program, arguments)
    pretends = values(given, "--dry-run") and not options.is_turned_off(arguments, "--dry-run")
    if pretends or values(given, "--help", "--version"):
        return
    operands = values(given, "")
    match program:
        case "rm" | "unlink" | "rimraf" | "srm":
            deep = program == "rimraf" or bool(values(given, "-r", "-R", "--recursive"))
            file_losses.delete(findings, DELETE, command, operands, deep=deep)
        case "find" if "-delete" in arguments:
            from killgate.rules.builtin import listings

            found = listings.listed_exactly(command)
            file_losses.delete(findings, DELETE, command, found, deep=False)
            # What the line itself moves or links is not yet there for `find` to list.
            roots = [f"{root}/*" for root in find_roots(arguments)]
            file_losses.delete_new(findings, DELETE, command, roots, deep=True)
        case "cp" | "mv" | "install" | "ln" | "scp" | "rsync":
            _copy(command, given, findings)
        case "sed" | "perl" if values(given, "-i", "--in-place"):
            has_script = values(given, "-e", "-E", "-f", "--expression", "--file")
            named = [word for word in operands if word]  # BSD's `-i ''` looks like an operand
            _edit(command, named if has_script or _bundles_e(arguments) else named[1:], findings)
        case "chmod" | "chown" | "chgrp":
            _permissions(command, given, findings)
        case "patch" if values(given, "-R", "--reverse"):
            _edit(command, [UNKNOWN], findings)
        case "zip" if values(given, "-m", "--move") and operands:
            name = operands[0] if "." in os.path.basename(operands[0]) else f"{operands[0]}.zip"
            _pack_away(command, operands[1:], name, findings)
        case _ if program in programs.COMPRESSORS:
            _compress(command, given, findings)
        case "tar" | "unzip":
            _archive(command, given, findings)
        case _:
            for word in _written(program, given):
                file_losses.overwrite(findings, OVERWRITE, command, word)


def _bundles_e(arguments: list[str]) -> bool:
    return any(word.startswith("-") and word[1:2] != "-" and word[-1] == "e" for word in arguments)


def _written(program: str, given: Options) -> list[str]:
    operands = values(given, "")
    if program == "dd":
        return [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    if program in programs.FILTERS:
        return operands[1:2]
    if program in _OUTPUT_OPTIONS:
        return values(given, *_OUTPUT_OPTIONS[program].split())
    grows = any(size.startswith("+") for size in values(given, "-s", "--size"))
    if program in ("tee", "sponge", "truncate", "shred"):
        return [] if grows or values(given, "-a", "--append") else operands
    return []


def _edit(command: ShellCommand, words: list[str], findings: Findings) -> None:
    for word in words:
        if UNKNOWN in command.path(word) and not command.elsewhere:
            from killgate.rules.builtin import git_losses

            git_losses.lose_all_uncommitted(findings, EDIT, command)
    known = [word for word in words if UNKNOWN not in word]
    if command.elsewhere or UNKNOWN in command.folder:
        for word in known:
            file_losses.overwrite(findings, EDIT, command, word)
    else:
        paths = [file_losses.followed(findings, command.path(word)) for word in known]
        file_losses.lose(findings, EDIT, paths, deep=False)
    findings.under(EDIT).at_risk.is_edit = len(words) == len(known) == 1


def _is_remote(word: str) -> bool:
    return ":" in word.partition("/")[0]


def _copy(command: ShellCommand, given: Options, findings: Findings) -> None:
    program = command.program
    sources, target = programs.copied(given)
    mirrors = program == "rsync" and any(name.startswith("--del") for name, _ in given)
    if not sources or (values(given, "-n", "--no-clobber", "--list-only") and program != "ln"):
        return
    if program in ("rsync", "scp") and _is_remote(target):
        if mirrors and not places.is_named_disposable(target.partition(":")[2]):
            findings.object(DELETE, f"whatever else is in {target}")
        return
    if command.elsewhere or UNKNOWN in command.path(target):
        if mirrors:
            file_losses.delete(findings, DELETE, command, [target], deep=True)
        return
    if program == "mv" and target == os.devnull:
        file_losses.delete(findings, DELETE, command, sources, deep=True)
    into_folder = os.path.isdir(command.path(target)) or target.endswith("/") or bool(sources[1:])
    replaced = []
    for source in sources:
        only_contents = source.endswith("/.") or (program == "rsync" and source.endswith("/"))
        place = command.path(target)
        if into_folder and not only_contents and not values(given, "-T", "--no-target-directory"):
            place = os.path.join(place, os.path.basename(source.rpartition(":")[2].rstrip("/")))
        if UNKNOWN in place + source:
            continue
        if program in ("mv", "ln"):
            place = file_losses.located(place)
        else:
            place = file_losses.followed(findings, place)
        origin = file_losses.located(command.path(source))
        if program == "ln":
            findings.linked[place] = os.path.join(os.path.dirname(place), source)
            forced = values(given, "-f", "--force") and not os.path.islink(place)
            replaced += [place] if forced else []
        elif mirrors:
            _mirror(findings, given, place)
        elif not values(given, "-b", "--backup", "--ignore-existing") and origin != place:
            replaced += _replaced(origin, place)
        if program == "mv" or values(given, "--remove-source-files"):
            file_losses.lose(findings, OVERWRITE, replaced, deep=False)
            replaced = []
            findings.moved.setdefault(place, []).append(origin)
    file_losses.lose(findings, OVERWRITE, replaced, deep=False)


def _replaced(origin: str, place: str) -> list[str]:
    """The files at `place` that a copy of `origin` would land on."""
    if not os.path.isdir(place):
        return [place]
    return [os.path.realpath(place + path.removeprefix(origin)) for path in tree(origin)]


def _mirror(findings: Findings, given: Options, place: str) -> None:
    """`rsync --delete` may replace or remove anything in its target that it does not exclude."""
    if not os.path.isdir(place) or not os.access(place, os.R_OK):
        file_losses.lose(findings, DELETE, [place])
        return
    excluded = [] if values(given, "--delete-excluded") else values(given, "--exclude")
    names = set(os.listdir(place)) - {pattern.strip("/") for pattern in excluded}
    file_losses.lose(findings, DELETE, [f"{place}/{name}" for name in sorted(names)])


def _archive(command: ShellCommand, given: Options, findings: Findings) -> None:
    if command.program == "tar" and programs.tar_packs(given):
        named = values(given, "-f", "--file")
        for word in named if values(given, "-c", "--create") else []:
            file_losses.overwrite(findings, OVERWRITE, command, word)
        if values(given, "--remove-files"):
            members = programs.tar_members(given) + [UNKNOWN] * len(values(given, "-T"))
            _pack_away(command, members, "".join(named[-1:]) or "-", findings)
        return
    is_tar = command.program == "tar"
    archives = values(given, "-f", "--file") if is_tar else values(given, "")[:1]
    replaces = values(given, "-x", "--extract") if is_tar else values(given, "-o")
    folder = command.path(os.path.join("", *values(given, "-C", "--directory", "-d")))
    if replaces and archives and not command.elsewhere and UNKNOWN not in folder + archives[0]:
        strip = "".join(values(given, "--strip-components")[-1:])
        skipped = int(strip) if strip.isdecimal() else 0
        names = _members(command.path(archives[0]), is_tar)
        paths = (os.path.join(folder, *name.split("/")[skipped:]) for name in names)
        file_losses.lose(findings, OVERWRITE, map(file_losses.located, paths), deep=False)


def _pack_away(command: ShellCommand, words: list[str], archive: str, findings: Findings) -> None:
    """Files are removed as they are packed, so they are as safe as their archive."""
    place, *paths = map(command.path, [archive, *words])
    if command.elsewhere:
        return
    if archive == "-" or UNKNOWN in place or is_device(place):
        file_losses.delete(findings, DELETE, command, words, deep=True)
    else:
        origins = [file_losses.located(path) for path in paths if UNKNOWN not in path]
        findings.moved.setdefault(file_losses.located(place), []).extend(origins)
        findings.packed.update(origins)


def _compress(command: ShellCommand, given: Options, findings: Findings) -> None:
    """Compressing a file, or the reverse, moves it to another name."""
    if command.elsewhere or values(given, "-c", "--stdout", "-t", "--test", "-l", "--list"):
        return
    ending = programs.COMPRESSORS[command.program]
    unpacks = "un" in command.program or values(given, "-d", "--decompress")
    keeps = not values(given, "--rm") if ending == ".zst" else values(given, "-k", "--keep")
    tops = [command.path(word) for word in values(given, "")]
    paths = tops = [file_losses.located(top) for top in tops if UNKNOWN not in top]
    if values(given, "-r", "--recursive"):
        paths = list(islice((path for top in tops for path in tree(top)), _MOST_FOLLOWED + 1))
    if paths[_MOST_FOLLOWED:]:
        file_losses.lose(findings, OVERWRITE, tops)
        return
    results = {path: path.removesuffix(ending) if unpacks else path + ending for path in paths}
    if values(given, "-f", "--force"):
        file_losses.lose(findings, OVERWRITE, results.values(), deep=False)
    for path, result in [] if keeps else results.items():
        findings.moved.setdefault(result, []).append(path)


def _members(archive: str, is_tar: bool) -> list[str]:
    """The names in an archive, if it is small enough to be read in time."""
    import tarfile
    import zipfile

    try:
        if not os.path.isfile(archive) or (is_tar and os.path.getsize(archive) > 50_000_000):
            return []
        if is_tar:
            with tarfile.open(archive) as tar:
                return tar.getnames()
        with zipfile.ZipFile(archive) as zipped:
            return zipped.namelist()
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        return []


def _permissions(command: ShellCommand, given: Options, findings: Findings) -> None:
    setting, *targets = values(given, "") or [""]
    recursive = bool(values(given, "-R", "--recursive"))
    if command.program == "chmod":
        opens_to_all = setting[-1:] in ("6", "7") or setting.startswith(("a+rw", "o+w", "a+w"))
        is_drastic = recursive or opens_to_all or not setting.strip("0")
        if not is_drastic or file_changes.is_only_a_safeguard(setting):
            return
    elif not recursive:
        return
    for word in targets:
        if command.elsewhere or UNKNOWN in command.path(word):
            if recursive:
                file_losses.delete(findings, PERMISSIONS, command, [word], deep=True)
            continue
        path = os.path.realpath(command.path(word))
        if findings.project and is_within(path, findings.project):
            if command.program == "chmod" and os.path.exists(path):
                _save_modes(findings, path, recursive)
        elif os.path.exists(path) and not file_losses.is_disposable_outside(path):
            findings.object(PERMISSIONS, f"{places.shown(path)}, outside the project")


def _save_modes(findings: Findings, top: str, recursive: bool) -> None:
    finding = findings.under(PERMISSIONS)
    if places.is_tool_folder(top):
        return
    for path in tree(top) if recursive else [top]:
        if "/node_modules/" not in path and "/.git/objects/" not in path:
            finding.at_risk.paths.setdefault(path, MODE_ONLY)
        if len(finding.at_risk.paths) > MAX_SAVE_PATHS:
            break
    finding.other_losses[:] = [f"the modes of {counted(len(finding.at_risk.paths), 'file')}"]
