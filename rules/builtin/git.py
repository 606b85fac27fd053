"""The `git` group: throwing away uncommitted work, commits, stashes and shared history."""

import os

from killgate.core.shell import options
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.options import Options, values
from killgate.core.shell.tree import UNKNOWN
from killgate.rules import programs
from killgate.rules.builtin import files, places
from killgate.rules.builtin.findings import Findings
from killgate.rules.builtin.rule import BuiltinRule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from killgate.rules.builtin.git_losses import GitLosses

RESET_HARD = BuiltinRule(
    "git.reset-hard",
    reason="It throws away uncommitted changes, and any commits that it steps back over.",
    safer="Run `git stash` first, or use `git reset --keep` or `git revert`.",
    catches=["git reset --hard", "git reset --hard HEAD~1", "git -C ../api reset --hard"],
    spares=["git reset --soft HEAD~1", "git reset src/app.py", "git commit -m 'git reset --hard'"],
)
DISCARD = BuiltinRule(
    "git.discard",
    reason="It throws away uncommitted changes.",
    safer="Run `git stash` first, or name only the files that you changed yourself.",
    catches=[
        "git checkout .",
        "git checkout HEAD -- src",
        "git restore src/app.py",
        "git switch --discard-changes wip",
        "git rm -rf src",
    ],
    spares=[
        "git checkout -b topic",
        "git checkout wip",
        "git restore README.md",
        "git restore --staged .",
        "git rm -r --cached src",
    ],
)
CLEAN = BuiltinRule(
    "git.clean",
    reason="It deletes files that git has never stored.",
    safer="List them with `git clean -n`, and delete only those that you made.",
    catches=["git clean -fd", "git clean -xdf"],
    spares=["git clean -nxd", "git clean -fdx node_modules dist"],
)
DROP_STASH = BuiltinRule(
    "git.drop-stash",
    reason="It deletes stashed work.",
    safer="Leave the stash, or keep it with `git stash branch NAME`.",
    catches=["git stash drop", "git stash clear", "git stash -u && git stash drop"],
    spares=["git stash", "git stash pop", "git stash list"],
)
DELETE_BRANCH = BuiltinRule(
    "git.delete-branch",
    reason="It deletes or moves the only branch or tag that holds some commits.",
    safer="Use `git branch -d`, which refuses if they are not merged.",
    catches=[
        "git branch -D wip",
        "git branch -f wip main",
        "git checkout -B wip",
        "git update-ref -d refs/heads/wip",
        "git branch | grep -v main | xargs git branch -D",
    ],
    spares=["git branch -d wip", "git branch -D done", "git tag -d no-such-tag"],
)
REMOVE_WORKTREE = BuiltinRule(
    "git.remove-worktree",
    reason="It deletes a working tree with its uncommitted changes.",
    safer="Leave out --force, so that git refuses if there are any.",
    catches=["git worktree remove --force ../billing"],
    spares=["git worktree remove ../billing", "git worktree prune"],
)
FORCE_PUSH = BuiltinRule(
    "git.force-push",
    reason="It overwrites or deletes history that other people may rely on.",
    safer="Push to a new branch, or use --force-with-lease on a branch of your own.",
    catches=[
        "git push -f",
        "git push origin +main",
        "git push --force-with-lease origin HEAD:main",
        "git push origin :release",
        "git push --mirror backup",
    ],
    spares=["git push -u origin main", "git push --force-with-lease origin wip", "git push -nf"],
)
REWRITE = BuiltinRule(
    "git.rewrite-history",
    reason="It rewrites the whole history, or removes git's own means of recovering commits.",
    safer="Do it in a fresh clone, and leave the reflog to expire by itself.",
    catches=["git filter-repo --path src --force", "git reflog expire --expire=now --all"],
    spares=["git gc", "git reflog", "git filter-repo --analyze"],
)
RULES = [
    RESET_HARD,
    DISCARD,
    CLEAN,
    DROP_STASH,
    DELETE_BRANCH,
    REMOVE_WORKTREE,
    FORCE_PUSH,
    REWRITE,
]

_WITH_VALUE = {
    "checkout": "-b -B --orphan --conflict",
    "switch": "-c -C --create --force-create --orphan",
    "restore": "-s --source",
    "clean": "-e --exclude",
    "push": "-o --push-option --repo",
    "update-ref": "-m",
    "tag": "-m -F -u",
    "stash": "-m --message",
    "archive": "-o",
}
_SHARED_BRANCHES = ("main", "master", "trunk", "develop", "dev", "staging", "prod", "production")
# Remotes and branches to which a push is a deployment.
_LIVE_TARGETS = ("heroku", "dokku", "prod", "production", "live", "deploy")
_FORCE = ("-f", "--force")
_BRINGING_IN = ("checkout", "switch", "merge", "pull", "rebase", "cherry-pick", "reset")


class GitCall:
    """One git command: the folder that it acts in, its verb, and the verb's own words."""

    def __init__(self, command: ShellCommand) -> None:
        before, rest = options.leading(command.arguments, programs.GIT_GLOBAL_OPTIONS)
        self.command = command
        self.verb, *self.arguments = rest or [""]
        with_value = f"--output {_WITH_VALUE.get(self.verb, '')}"
        self.given: Options = options.anywhere(self.arguments, with_value)
        self.operands = values(self.given, "")
        self.folder = command.path(os.path.join(".", *values(before, "-C")))
        redirected = any(word.startswith(("GIT_DIR=", "GIT_WORK")) for word in command.assignments)
        if redirected or values(before, "--git-dir", "--work-tree"):
            self.folder = UNKNOWN

    def has(self, *names: str) -> bool:
        """Whether the verb was given one of these options."""
        return bool(values(self.given, *names))

    def as_program(self, *argv: str) -> ShellCommand:
        """A plain command that would run where this one does."""
        return ShellCommand(list(argv), self.folder, self.command)

    def losses(self, rule: BuiltinRule, findings: Findings) -> "GitLosses":
        """The means to find out what it would lose. Only now is git itself needed."""
        from killgate.rules.builtin.git_losses import GitLosses

        return GitLosses(findings, rule, self.folder, self.command.elsewhere)


def examine(command: ShellCommand, findings: Findings) -> None:
    """Note what a git command would destroy."""
    call = GitCall(command)
    is_taken_back = options.is_turned_off(call.arguments, "--dry-run")
    pretends = call.has("--dry-run", "-n") and not is_taken_back
    if call.verb in _VERBS and not (pretends or call.has("-h", "--help")):
        _VERBS[call.verb](call, findings)
    if call.verb in _BRINGING_IN and not call.has("--abort", "--no-overwrite-ignore"):
        _bring_in(call, findings)
    for word in values(call.given, "--output", *(["-o"] if call.verb == "archive" else [])):
        files.examine_redirection(call.as_program(), word, findings)
    findings.git_verbs.add(call.verb)


def _bring_in(call: GitCall, findings: Findings) -> None:
    """git refuses to replace an untracked file, but not one that it ignores."""
    if call.verb == "reset" and not call.has("--keep"):
        return
    sources = call.operands
    if call.verb == "pull" and sources[1:]:
        sources = [f"{sources[0]}/{name}".removeprefix("./") for name in sources[1:]]
    elif call.verb == "pull" or (call.verb in ("merge", "rebase") and not sources):
        sources = ["@{upstream}"]
    elif call.verb in ("checkout", "switch"):  # a new branch may be named for a remote one
        sources = [name for first in sources[:1] for name in (first, f"origin/{first}")]
    for source in sources:
        with call.losses(DISCARD, findings) as losses:
            losses.ignored_files("@{-1}" if source == "-" else source.rpartition("..")[2])


def _reset(call: GitCall, findings: Findings) -> None:
    if call.has("--hard", "--merge"):
        target = call.operands[0] if call.operands else "HEAD"
        with call.losses(RESET_HARD, findings) as losses:
            losses.changes([], source=target)
            if target != "HEAD":
                losses.current_branch(moved_to=target)


def _checkout(call: GitCall, findings: Findings) -> None:
    operands = call.operands
    for branch in values(call.given, "-B", "-C", "--force-create"):
        with call.losses(DELETE_BRANCH, findings) as losses:
            losses.refs([f"refs/heads/{branch}"], moved_to=operands[0] if operands else "HEAD")
            losses.remember_head()
    creates = call.has("-b", "-B", "--orphan") or call.verb == "switch"
    if "--" in call.arguments:
        paths = call.arguments[call.arguments.index("--") + 1 :]
    elif creates or not operands:
        paths = []
    else:
        is_path = os.path.lexists(os.path.join(call.folder, operands[0]))
        is_pattern = operands[0].startswith(":") or "*" in operands[0] or UNKNOWN in operands[0]
        paths = operands if is_path or is_pattern or operands[0] == "." else operands[1:]
    source = operands[0] if len(operands) > len(paths) else None
    forced = call.has(*_FORCE, "--discard-changes")
    if paths or forced:
        with call.losses(DISCARD, findings) as losses:
            losses.changes(paths, source=source, keeps_staged=bool(paths) and not source)
            if source and not paths:
                losses.remember_head()
    if source and not paths:
        findings.switched_to = source


def _restore(call: GitCall, findings: Findings) -> None:
    staged = call.has("-S", "--staged")
    if call.has("-W", "--worktree") or not staged:
        source = "".join(values(call.given, "-s", "--source")[-1:]) or None
        with call.losses(DISCARD, findings) as losses:
            losses.changes(call.operands, source=source, keeps_staged=not (staged or source))


def _discard_if_forced(call: GitCall, findings: Findings) -> None:
    forced = call.has(*_FORCE) or (call.has("--reset") and call.has("-u"))
    if forced and not call.has("--cached"):
        with call.losses(DISCARD, findings) as losses:
            if call.verb == "rm":
                losses.removed(call.operands)
            else:
                losses.changes([] if call.verb == "read-tree" else call.operands)


def _move(call: GitCall, findings: Findings) -> None:
    _discard_if_forced(call, findings)
    keeps_target = [] if call.has(*_FORCE) else ["--backup"]  # without --force, git refuses
    files.examine(call.as_program("mv", *keeps_target, "--", *call.operands), findings)


def _apply(call: GitCall, findings: Findings) -> None:
    """A patch in reverse takes changes out, and is often made on the spot and kept nowhere."""
    only_looks = call.has("--check", "--stat", "--numstat", "--summary") and not call.has("--apply")
    if call.has("-R", "--reverse") and not only_looks and not call.has("--cached"):
        with call.losses(DISCARD, findings) as losses:
            losses.changes([], source=UNKNOWN)


def _abort(call: GitCall, findings: Findings) -> None:
    """Giving up a merge throws away the conflicts that have been resolved so far."""
    if call.has("--abort", "--skip") and not call.command.elsewhere:
        with call.losses(DISCARD, findings) as losses:
            if losses.is_merging():
                losses.changes([])


def _clean(call: GitCall, findings: Findings) -> None:
    flags = [name for name, _ in call.given if name in ("-d", "-x", "-X", *_FORCE)]
    flags += [f"--exclude={pattern}" for pattern in values(call.given, "-e", "--exclude")]
    with call.losses(CLEAN, findings) as losses:
        losses.untracked(flags, call.operands)


def _stash(call: GitCall, findings: Findings) -> None:
    action, *named = call.operands or [""]
    if call.has("-a", "--all"):
        findings.ignores_changed = True
    if action in ("drop", "clear"):
        with call.losses(DROP_STASH, findings) as losses:
            losses.stashes(None if action == "clear" else "".join(named[:1]) or "0")


def _drop_stashes(call: GitCall, findings: Findings) -> None:
    """The stashes are the reflog of `refs/stash`, and may go when either is changed."""
    with call.losses(DROP_STASH, findings) as losses:
        losses.stashes(None)


def _branch(call: GitCall, findings: Findings) -> None:
    names, moved_to = call.operands, None
    deletes = call.has("-d", "--delete")
    forced = call.verb == "branch" and call.has(*_FORCE)
    renames = call.has("-M") or (forced and call.has("-m", "--move"))
    if call.verb == "update-ref":
        if names[:1] == ["refs/stash"]:
            _drop_stashes(call, findings)
            return
        names, moved_to = names[:1], None if deletes else "".join(names[1:2])
    elif renames or call.has("-C") or (forced and call.has("-c", "--copy")):
        names, moved_to = names[-1:], names[0] if names[1:] else "HEAD"
    elif call.has(*_FORCE) and not (deletes or call.has("-D")):
        names, moved_to = names[:1], "".join(names[1:2]) or "HEAD"
    elif not (call.has("-D") or (deletes and (call.has(*_FORCE) or call.verb == "tag"))):
        return
    prefix = {"branch": "refs/heads/", "tag": "refs/tags/"}.get(call.verb, "")
    if names and not call.has("-r", "--remotes"):
        with call.losses(DELETE_BRANCH, findings) as losses:
            losses.refs([prefix + name for name in names], moved_to=moved_to)
            if renames and moved_to:
                losses.renamed(moved_to)


def _worktree(call: GitCall, findings: Findings) -> None:
    if call.operands[:1] in (["remove"], ["deinit"]) and call.has(*_FORCE):
        with call.losses(REMOVE_WORKTREE, findings) as losses:
            for path in call.operands[1:] or ["."]:
                losses.working_tree(path)


def _push(call: GitCall, findings: Findings) -> None:
    refspecs = call.operands[1:]
    drastic = call.has(*_FORCE, "-d", "--delete", "--mirror", "--prune")
    named = " ".join(call.operands).replace(UNKNOWN, "…") or "the remote branch"
    if drastic or any(refspec.startswith(("+", ":")) for refspec in refspecs):
        findings.object(FORCE_PUSH, f"the history of {named}")
    elif call.has("--force-with-lease"):
        with call.losses(FORCE_PUSH, findings) as losses:
            for refspec in refspecs or ["HEAD"]:
                branch = refspec.rpartition(":")[2]
                branch = losses.branch_name() if branch == "HEAD" else branch
                branch = branch.removeprefix("refs/heads/")
                if branch in _SHARED_BRANCHES or branch.startswith("release") or call.has("--all"):
                    findings.object(FORCE_PUSH, f"the history of the shared branch {branch}")
    if not drastic:
        _publishes(call, findings)


def _publishes(call: GitCall, findings: Findings) -> None:
    """Note a push that deploys, or that carries a file of secrets."""
    from killgate.rules.builtin.publishing import PUSH

    remote, *refspecs = call.operands or [""]
    for target in (remote, *(refspec.rpartition(":")[2] for refspec in refspecs)):
        if target.removeprefix("refs/heads/") in _LIVE_TARGETS:
            findings.object(PUSH, f"what is live on {target}")
    sources = [refspec.lstrip("+").partition(":")[0] for refspec in refspecs] or ["HEAD"]
    for name in call.losses(PUSH, findings).new_files(sources):
        if places.is_named_secret(name):
            findings.object(PUSH, f"the secrets in {name}")


def _add(call: GitCall, findings: Findings) -> None:
    if call.has(*_FORCE):
        findings.ignores_changed = True
    if not call.has("-i", "--interactive", "-p", "--patch", "-e", "--edit", "-u", "--update"):
        everything = [":/"] if call.has("-A", "--all") else []
        ignored = [] if call.has(*_FORCE) else ["--exclude-standard"]
        if pathspecs := call.operands or everything:
            findings.added.append([*ignored, "--", *pathspecs])


def _rewrite(call: GitCall, findings: Findings) -> None:
    at_once = {"now", "all"}.intersection(value for _, value in call.given)
    if call.verb.startswith("filter-") and not call.has("--analyze", "--version"):
        findings.object(REWRITE, "every commit of the repository")
    elif call.verb == "reflog" and call.operands[:1] == ["expire"] and at_once:
        findings.object(REWRITE, "the reflog, which is how lost commits are found")
    elif call.verb == "reflog" and call.operands[:1] in (["expire"], ["delete"], ["drop"]):
        if call.has("--all") or any("stash" in word or UNKNOWN in word for word in call.operands):
            _drop_stashes(call, findings)
    elif call.verb == "prune" or (call.verb == "gc" and at_once):
        with call.losses(REWRITE, findings) as losses:
            losses.unreachable_commits()


_VERBS = {
    "reset": _reset,
    "restore": _restore,
    "clean": _clean,
    "stash": _stash,
    "add": _add,
    "mv": _move,
    "apply": _apply,
    "push": _push,
    **dict.fromkeys(("checkout", "switch"), _checkout),
    **dict.fromkeys(("rm", "checkout-index", "read-tree"), _discard_if_forced),
    **dict.fromkeys(("merge", "rebase", "cherry-pick", "revert", "am"), _abort),
    **dict.fromkeys(("branch", "tag", "update-ref"), _branch),
    **dict.fromkeys(("worktree", "submodule"), _worktree),
    **dict.fromkeys(("filter-branch", "filter-repo", "reflog", "gc", "prune"), _rewrite),
}
