"""What would really be lost if some paths were deleted or overwritten."""

import os
import stat
from collections.abc import Iterable, Iterator

from killgate.core.shell.command import ShellCommand, is_device, is_stream
from killgate.core.shell.tree import UNKNOWN
from killgate.rules.builtin import places
from killgate.rules.builtin.findings import TOO_LARGE, Finding, Findings
from killgate.rules.builtin.rule import BuiltinRule
from killgate.rules.saves import git
from killgate.rules.saves.at_risk import COPY, MAX_SAVE_BYTES, MAX_SAVE_PATHS, is_within

UNKNOWN_TARGET = "a target that cannot be worked out"
_SETTINGS_IN_GIT = ("hooks", "info", "config", "COMMIT_EDITMSG")
_MOST_PATHSPECS = 200


def overwrite(findings: Findings, rule: BuiltinRule, command: ShellCommand, word: str) -> None:
    """Note that a command replaces the content of a file. Writing follows a link."""
    path = command.path(word)
    if is_device(path):
        if not is_stream(path):
            findings.object(rule, f"the device {word}")
    elif command.elsewhere:
        if word.startswith(("/", "~")):
            _elsewhere(findings, rule, command, word)
    elif UNKNOWN not in path:
        real = followed(findings, path)
        if not os.path.isdir(real) and not (os.path.isfile(real) and not os.path.getsize(real)):
            lose(findings, rule, [real], deep=False)
    elif os.path.basename(path).strip(UNKNOWN):
        # A name such as out-$(date).txt is most likely new, but whatever it may mean is saved.
        inside = [one for one in _possible(path) if is_within(one, findings.project or UNKNOWN)]
        lose(findings, rule, inside, deep=False)


def delete(
    findings: Findings, rule: BuiltinRule, command: ShellCommand, words: list[str], *, deep: bool
) -> None:
    """Note that a command removes these paths, and if `deep` all that lies in them."""
    known = []
    for word in filter(None, words):
        path = command.path(word)
        if command.elsewhere:
            _elsewhere(findings, rule, command, word)
        elif UNKNOWN not in path:
            known.append(located(_through_new_links(findings, path, last=word.endswith("/"))))
        elif not _is_surely_disposable(word, path, findings.project):
            findings.object(rule, UNKNOWN_TARGET)
    lose(findings, rule, known, deep=deep)
    patterns = {getattr(word, "pattern", "") for word in words} - {""}
    delete_new(findings, rule, command, patterns, deep=deep)


def delete_new(
    findings: Findings,
    rule: BuiltinRule,
    command: ShellCommand,
    patterns: Iterable[str],
    *,
    deep: bool,
) -> None:
    """Patterns are expanded too soon to match what the line itself moves or links."""
    if (findings.moved or findings.linked) and not command.elsewhere:
        for pattern in map(command.path, patterns):
            if UNKNOWN not in pattern:
                _lose_new_matches(findings, rule, pattern, deep=deep)


def _lose_new_matches(findings: Findings, rule: BuiltinRule, pattern: str, *, deep: bool) -> None:
    from killgate.core.shell.patterns import Matcher

    matcher, levels = Matcher(["dotglob"]), located(pattern).split("/")
    if "**" in levels:
        levels, deep = levels[: levels.index("**")], True
    matched, entered = [], []
    for place in (*findings.moved, *findings.linked):
        names = place.split("/")
        pairs = zip(levels, names, strict=False)
        if all(level == name or matcher.fits(level, name) for level, name in pairs):
            if len(levels) > len(names) or pattern.endswith("/"):
                entered.append(followed(findings, place))
            elif deep or len(levels) == len(names):
                matched.append(place)
    lose(findings, rule, matched, deep=deep)
    lose(findings, rule, entered)


def lose(findings: Findings, rule: BuiltinRule, paths: Iterable[str], *, deep: bool = True) -> None:
    """Note the loss of paths whose folders' links are resolved."""
    finding, project = findings.under(rule), findings.project
    inside = []
    for path in _with_what_was_moved_there(findings, paths, deep):
        if path in findings.packed and not deep:
            lose(findings, rule, [path])
        if not _holds_something(path, deep):
            continue
        if project and is_within(path, project):
            inside.append(path)
        elif project and is_within(project, path):
            finding.objections.append(f"{places.shown(path)}, which holds the whole project")
            inside.append(project)
        elif not is_disposable_outside(path):
            finding.objections.append(f"{places.shown(path)}, outside the project")
    if project and inside:
        try:
            _lose_inside(finding, project, inside, deep)
        except (OSError, git.GitError) as error:
            finding.objections.append(f"files that could not be looked at ({error})")


def located(path: str) -> str:
    """A path with links resolved, except a link at its end, which is itself what would go."""
    folder, name = os.path.split(path)
    if name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def followed(findings: Findings, path: str) -> str:
    """A path with all its links resolved, among them those that the line has made so far."""
    return os.path.realpath(_through_new_links(findings, path, last=True))


def _through_new_links(findings: Findings, path: str, *, last: bool) -> str:
    for link, target in reversed(findings.linked.items()):
        normal = os.path.normpath(path)
        if is_within(normal, link) and (last or normal != link):
            path = target + normal.removeprefix(link)
    return path


def _with_what_was_moved_there(findings: Findings, paths: Iterable[str], deep: bool) -> list[str]:
    found = list(paths)
    for place, sources in reversed(findings.moved.items()):
        for path in list(found):
            if path == place or (deep and is_within(place, path)):
                found += sources
            elif is_within(path, place):
                found += [source + path.removeprefix(place) for source in sources]
    return list(dict.fromkeys(found))


def _holds_something(path: str, deep: bool) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except PermissionError:
        return True  # sudo may reach it
    except OSError:
        return False
    return deep if stat.S_ISDIR(mode) else stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def _elsewhere(findings: Findings, rule: BuiltinRule, command: ShellCommand, word: str) -> None:
    for launch in command.launchers:
        mounts = any(name in ("-v", "--volume", "--mount") for name, _ in launch.options)
        starts_afresh = command.parent and _has_word(command, "run") and not mounts
        if launch.name in ("docker", "podman") and starts_afresh:
            return
    if not places.is_named_disposable(command.path(word)):
        name = word.replace(UNKNOWN, "…")
        findings.object(rule, f"{name}, in another {command.elsewhere}")


def _has_word(command: ShellCommand, word: str) -> bool:
    """Whether a launcher above the command has this subcommand."""
    parent = command.parent
    return parent is not None and (parent.arguments[:1] == [word] or _has_word(parent, word))


def _is_surely_disposable(word: str, path: str, project: str | None) -> bool:
    """For a path that is only partly known."""
    before, after = path.partition(UNKNOWN)[0], path.rpartition(UNKNOWN)[2]
    if ".." in after:
        return False
    sample = os.path.normpath(before + "x")
    in_project = project is not None and is_within(sample, project)
    if places.is_temporary(sample) and not (in_project or word.startswith(UNKNOWN)):
        return True
    if word.startswith(UNKNOWN):
        written = getattr(getattr(word, "word", None), "text", "").partition("/")[0].upper()
        if ("TMP" in written or "TEMP" in written) and "*" not in after and after != "/":
            return True
    else:
        folders = places.lineage(os.path.dirname(before), "")
        if any(map(places.is_tool_folder, folders)):
            return True
    return places.is_built_file(after) or places.is_tool_folder(after.rstrip("/"))


def _possible(path: str) -> list[str]:
    """The files that a path with an unknown stretch in its last part may mean."""
    import glob

    if UNKNOWN in os.path.dirname(path):
        return []
    return [os.path.realpath(one) for one in glob.glob(glob.escape(path).replace(UNKNOWN, "*"))]


def is_disposable_outside(path: str) -> bool:
    """Whether a path outside the project is temporary, or can be made again."""
    if places.is_temporary(path) or (places.is_built_file(path) and not os.path.isdir(path)):
        return True
    top = places.home() if is_within(path, places.home()) else "/"
    if any(map(places.is_tool_folder, places.lineage(path, top))):
        return True
    repository = places.repository_of(path)
    try:
        return bool(repository and _ignored_output(repository, places.lineage(path, repository)))
    except git.GitError:
        return False


def _ignored_output(project: str, folders: Iterable[str]) -> set[str]:
    """Those that are named like build output, and that git ignores."""
    named = [path for path in folders if places.is_output_folder(path) and os.path.isdir(path)]
    named = [path for path in named if not os.path.islink(path)]
    if not named:
        return set()
    if not os.path.lexists(f"{project}/.git"):
        return {path for path in named if os.path.dirname(path) == project}
    return set(git.ignored(project, named))


def _lose_inside(finding: Finding, project: str, tops: list[str], deep: bool) -> None:
    repository = f"{project}/.git"
    tops = [top for top in tops if not (is_within(top, repository) and top.endswith(".lock"))]
    if any(_is_history(top, project) for top in tops):
        finding.objections.append("the whole project" if project in tops else "the git repository")
    found = []
    for path in _not_rebuildable(project, tops, deep):
        found.append(path)
        if len(found) > MAX_SAVE_PATHS:
            finding.objections.append(TOO_LARGE)
            return
    files = {path for path in found if os.path.islink(path) or os.path.isfile(path)}
    # What git holds is no safer than the repository.
    in_git = _committed(project, tops) if files and not finding.objections else {}
    for path in found:
        if path not in files:
            finding.at_risk.paths[path] = COPY
        elif path in in_git and _is_unchanged(path, *in_git[path]):
            if path not in finding.lost_files:
                finding.at_risk.paths[path] = in_git[path][0]
        elif path in in_git or not places.is_built_file(path):
            finding.lose_file(path)


def _is_history(path: str, project: str) -> bool:
    """Whether removing the path would harm the project's repository, or remove the project."""
    first, _, rest = os.path.relpath(path, project).partition("/")
    return first == "." or (first == ".git" and not rest.startswith(_SETTINGS_IN_GIT))


def _not_rebuildable(project: str, tops: list[str], deep: bool) -> Iterator[str]:
    """The paths and what lies in them, level by level, so that git is asked once for each level."""
    above = {folder for top in tops for folder in places.lineage(os.path.dirname(top), project)}
    above = {folder for folder in above if is_within(folder, project)}
    skipped = set(filter(places.is_tool_folder, above)) | _ignored_output(project, above)
    level = [top for top in tops if skipped.isdisjoint(places.lineage(top, project))]
    while level:
        folders = {path for path in level if os.path.isdir(path) and not os.path.islink(path)}
        skipped = set(filter(places.is_tool_folder, folders - {project}))
        skipped |= _ignored_output(project, folders - skipped - {project})
        yield from (path for path in level if path not in skipped)
        entered = folders - skipped if deep else ()
        level = [f"{folder}/{name}" for folder in entered for name in os.listdir(folder)]


def _committed(project: str, tops: list[str]) -> dict[str, tuple[str, int]]:
    """The id and size of each of the last commit's files under these paths.

    This does not read the index, so it costs no more in a large repository than in a small one.
    """
    if not os.path.lexists(f"{project}/.git"):
        return {}
    if len(tops) > _MOST_PATHSPECS:
        tops = [os.path.commonpath(tops)]
    names = [f":(literal){os.path.relpath(top, project)}" for top in tops if top != project]
    try:
        listed = git.lines(project, "ls-tree", "-r", "-l", "-z", "HEAD", "--", *names)
    except git.GitError:  # as before the first commit; then everything is saved
        return {}
    found = {}
    for line in listed:
        fields, _, name = line.partition("\t")
        _, kind, blob, size = fields.split()
        if kind == "blob" and size.isdecimal():
            found[f"{project}/{name}"] = (blob, int(size))
    return found


def _is_unchanged(path: str, blob: str, size: int) -> bool:
    if os.lstat(path).st_size != size or size > MAX_SAVE_BYTES:
        return False
    import hashlib

    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % size)
    if os.path.islink(path):
        digest.update(os.fsencode(os.readlink(path)))
    else:
        with open(path, "rb") as file:
            digest.update(file.read())
    return digest.hexdigest() == blob
