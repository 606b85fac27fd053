"""Ask git what a command would really lose in one repository."""

import os
from contextlib import suppress

from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.core.text import counted
from killgate.rules.builtin import file_losses, places
from killgate.rules.builtin.findings import Finding, Findings
from killgate.rules.builtin.rule import BuiltinRule
from killgate.rules.saves import git
from killgate.rules.saves.at_risk import COPY, MODE_ONLY, is_within

# After one of these in the same line, a file that is untracked now may be tracked or stashed.
_TAKING_IN = {"add", "stash", "commit", "mv"}
_MOST_PUSHED = 200  # commits that are looked through
_MERGE_MARKS = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class _NoRepositoryError(Exception):
    """There is nothing here for git to destroy."""


class GitLosses:
    """Used as a context manager, which turns whatever cannot be found out into an objection."""

    def __init__(self, findings: Findings, rule: BuiltinRule, folder: str, elsewhere: str) -> None:
        self._findings = findings
        self._rule = rule
        self._is_known = UNKNOWN not in folder and not elsewhere
        self._folder = os.path.realpath(folder) if self._is_known else ""
        self._top = (places.repository_of(self._folder) or "") if self._is_known else ""
        self._is_own = self._top == findings.project
        # A loss in another repository is gathered apart, since it cannot be saved.
        self._finding = findings.under(rule) if self._is_own else Finding(rule, self._top)

    def __enter__(self) -> "GitLosses":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if isinstance(error, git.GitError):
            self._findings.object(self._rule, f"work that could not be looked at: {error}")
        elif self._finding.is_loss and not self._is_own:
            stake = f"{self._finding.stake()} in {places.shown(self._top)}, outside the project"
            self._findings.object(self._rule, stake)
        return isinstance(error, git.GitError | _NoRepositoryError)

    def _git(self, *arguments: str) -> list[str]:
        if not self._is_known or UNKNOWN in "".join(arguments):
            raise git.GitError(file_losses.UNKNOWN_TARGET)
        is_scratch = not self._is_own and places.is_temporary(self._top)
        if not self._top or is_scratch or not os.path.isdir(self._folder):
            raise _NoRepositoryError
        return git.lines(self._folder, *arguments)

    def _id(self, name: str) -> str:
        return "".join(self._git("rev-parse", "--quiet", "--verify", "--end-of-options", name))

    def changes(
        self, pathspecs: list[str], *, source: str | None = None, keeps_staged: bool = False
    ) -> None:
        """Tracked files would be put back as they are in `source`, the index or the last commit."""
        if UNKNOWN in "".join(pathspecs):
            pathspecs = []
        takes_in = not _TAKING_IN.isdisjoint(self._findings.git_verbs)
        self._uncommitted(pathspecs, untracked=takes_in, keeps_staged=keeps_staged)
        if source and source != "HEAD" and UNKNOWN in source:
            self._uncommitted(pathspecs, untracked=True, keeps_staged=False)
        elif source and source != "HEAD":
            if self._id(source):
                self._rewritten(("diff-index", source), pathspecs)
        elif self._finding.is_loss:
            self._rewritten(("diff-files",), pathspecs)

    def _rewritten(self, comparison: tuple[str, ...], pathspecs: list[str]) -> None:
        """git writes afresh each file that differs, even if only in its mode or its times."""
        fields = self._git(*comparison, "-z", "--name-status", "--no-renames", "--", *pathspecs)
        for change, name in zip(fields[::2], fields[1::2], strict=True):
            path = f"{self._top}/{name}"
            if change == "D" and os.path.lexists(path):  # untracked, and the source has it
                self._lose_untracked([path])
            elif os.path.isfile(path):
                self._finding.at_risk.paths.setdefault(path, MODE_ONLY)

    def ignored_files(self, source: str) -> None:
        """The files of a commit would be brought in, over any ignored ones that are in the way.

        If the commit cannot be looked at, as before it is fetched, this is ordinary work.
        """
        with suppress(git.GitError):
            if not self._id(f"{source}^{{commit}}"):
                return
            listing = ("--cached", "-z", "--name-only", "--no-renames", "--diff-filter=D")
            new = [
                f"{self._top}/{name}" for name in self._git("diff-index", *listing, source, "--")
            ]
            folders = {above for path in new for above in places.lineage(path, self._top)[1:]}
            in_the_way = [*filter(os.path.lexists, new), *filter(os.path.isfile, folders)]
            self._lose_untracked(git.ignored(self._top, in_the_way))

    def removed(self, pathspecs: list[str]) -> None:
        """Tracked files would be removed. If that loses work, undo brings back the others too."""
        self.changes(pathspecs)
        if self._finding.is_loss and self._is_own and UNKNOWN not in "".join(pathspecs):
            staged = self._git("ls-files", "--stage", "--full-name", "-z", "--", *pathspecs)
            self._finding.at_risk.index += staged
            names = (line.partition("\t")[2] for line in staged)
            self._lose_untracked([f"{self._top}/{name}" for name in names])

    def _uncommitted(self, pathspecs: list[str], *, untracked: bool, keeps_staged: bool) -> None:
        status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules")
        others = []
        listing = ["-unormal" if untracked else "-uno"]
        if untracked and self._findings.ignores_changed:
            listing.append("--ignored")
        for line in self._git(*status, *listing, "--", *pathspecs):
            if line.startswith(("? ", "! ")):
                others.append(f"{self._top}/{line[2:].rstrip('/')}")
            elif line.startswith(("1 ", "u ")):
                self._changed(line, keeps_staged)
        self._lose_untracked(others)

    def _changed(self, line: str, keeps_staged: bool) -> None:
        """One line of `git status`: a changed file, or one with a conflict."""
        *fields, name = line.split(" ", 8 if line[0] == "1" else 10)
        staged, unstaged = fields[1][0], fields[1][1]
        if keeps_staged and unstaged == ".":
            return
        at_risk, path = self._finding.at_risk, f"{self._top}/{name}"
        if line[0] == "u":
            stages = enumerate(zip(fields[3:6], fields[7:10], strict=True), 1)
            at_risk.index.append(git.index_removal(name, fields[7]))
            at_risk.index += [
                f"{mode} {blob} {n}\t{name}" for n, (mode, blob) in stages if int(mode)
            ]
        elif unstaged == "A":
            at_risk.index.append(git.index_removal(name, fields[7]))
            at_risk.to_be_added.append(name)
        elif staged != "." and not keeps_staged:
            at_risk.index.append(f"{fields[4]} {fields[7]} 0\t{name}")
        if os.path.isdir(path) and not os.path.islink(path):
            self._lose_untracked([path])
        elif os.path.lexists(path) or (staged in "AM" and not keeps_staged):
            self._finding.lose_file(path)
        else:
            at_risk.paths[path] = COPY  # deleted, and undo deletes it again

    def _lose_untracked(self, paths: list[str]) -> None:
        if self._is_own:
            file_losses.lose(self._findings, self._rule, paths)
        else:
            kept = [path for path in paths if not file_losses.is_disposable_outside(path)]
            self._finding.lost_files.update(kept)

    def untracked(self, flags: list[str], pathspecs: list[str]) -> None:
        """`git clean` would run with these options."""
        # An earlier command may have changed what is tracked or ignored.
        if self._findings.ignores_changed:
            flags = [*(flag for flag in flags if flag != "-X"), "-x"]
        elif {"rm", "reset", "stash", "checkout", "restore"} & self._findings.git_verbs:
            flags = [*flags, "-x"] if "-X" not in flags and self._ignore_file_may_go() else flags
        if {"rm", "reset"} & self._findings.git_verbs:
            self._uncommitted(pathspecs, untracked=False, keeps_staged=False)
        known = [] if UNKNOWN in "".join(pathspecs) else pathspecs
        listed = self._git("clean", "--dry-run", *flags, "--", *known)
        names = [line.removeprefix("Would remove ") for line in listed if "Would remove " in line]
        paths = [os.path.normpath(f"{self._folder}/{_unquoted(name)}") for name in names]
        moved_in = [place for place in self._findings.moved if is_within(place, self._folder)]
        self._lose_untracked(paths + moved_in)

    def _ignore_file_may_go(self) -> bool:
        changed = self._git("status", "--porcelain", "--", ":(top,glob)**/.gitignore")
        return bool(changed) or "checkout" in self._findings.git_verbs

    def stashes(self, which: str | None) -> None:
        """One stash would be dropped, or with None all of them."""
        self._git("rev-parse", "--git-dir")
        listed = git.stashes(self._folder)
        number = (which or "").removeprefix("stash@{").removesuffix("}")
        if "stash" in self._findings.git_verbs:  # the numbers may have moved, and new work come in
            self._uncommitted([], untracked=True, keeps_staged=False)
        elif number.isdecimal():
            listed = listed[int(number) : int(number) + 1]
        if listed:
            self._finding.at_risk.stashes |= dict(listed)
            self._finding.other_losses.append(
                "1 stash" if not listed[1:] else f"{len(listed)} stashes"
            )

    def branch_name(self) -> str:
        """The branch that will be checked out by now, or HEAD if there is none."""
        if self._findings.switched_to:
            return self._findings.switched_to
        return "".join(self._git("symbolic-ref", "--quiet", "HEAD")) or "HEAD"

    def current_branch(self, *, moved_to: str) -> None:
        """The branch that is checked out would be moved."""
        name = self.branch_name()
        is_full = name == "HEAD" or name.startswith("refs/")
        self.refs([name if is_full else f"refs/heads/{name}"], moved_to=moved_to)

    def remember_head(self) -> None:
        """If anything is saved, undo goes back to the present branch too."""
        if self._finding.is_loss:
            self._finding.at_risk.refs["HEAD"] = git.head(self._folder)

    def renamed(self, name: str) -> None:
        """If anything is saved, undo gives a branch this name again."""
        if self._finding.is_loss:
            ref = self.branch_name() if name == "HEAD" else name
            ref = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
            self._finding.at_risk.refs[ref] = self._id(ref)
            if git.head(self._folder) == f"ref: {ref}":
                self.remember_head()

    def refs(self, names: list[str], *, moved_to: str | None) -> None:
        """These refs would be deleted, or moved. An unknown name may be any that is not in use."""
        patterns = [name.partition(UNKNOWN)[0].rstrip("/") or "refs" for name in names]
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname) %(HEAD)", *patterns)
        doomed = self._findings.doomed_refs if self._is_own else {}
        for name, commit, *is_current in map(str.split, listed):
            if name in names or (UNKNOWN in "".join(names) and not is_current):
                doomed[name] = commit
        if "HEAD" in names:
            doomed["HEAD"] = self._id("HEAD")
        if not any(doomed.values()):
            return
        # After a fetch or a checkout in the same line, the target may no longer mean what it does.
        is_settled = self._findings.git_verbs.isdisjoint(("fetch", "checkout", "switch", "commit"))
        target = self._id(moved_to) if moved_to and is_settled and UNKNOWN not in moved_to else ""
        others = git.not_in_other_refs(list(doomed)) + ([target] if target else [])
        count = int(self._git("rev-list", "--count", *filter(None, doomed.values()), *others)[0])
        self._finding.at_risk.refs |= doomed
        if count:
            self._finding.other_losses.append(f"{counted(count, 'commit')} on no other branch")

    def new_files(self, sources: list[str]) -> list[str]:
        """The files that a push of these would bring to a remote for the first time.

        One that cannot be looked into, as on another host, is an ordinary push and gives none.
        """
        found = []
        with suppress(git.GitError, _NoRepositoryError):
            for added in self._findings.added if "commit" in self._findings.git_verbs else ():
                found += self._git("ls-files", "-z", "--others", *added)
            listing = ("-z", "--name-only", "--no-renames", "--diff-filter=A")
            if "commit" in self._findings.git_verbs:
                found += self._git("diff", "--cached", *listing)
            unpushed = ("--ignore-missing", *sources, "--not", "--remotes", "--")
            found += self._git(
                "log", "--format=", f"--max-count={_MOST_PUSHED}", *listing, *unpushed
            )
        return found

    def is_merging(self) -> bool:
        """Whether a merge, or the like, has stopped halfway."""
        folder = self._git("rev-parse", "--absolute-git-dir")[0]
        return any(os.path.exists(f"{folder}/{mark}") for mark in _MERGE_MARKS)

    def working_tree(self, name: str) -> None:
        """A linked working tree or a submodule would be deleted."""
        trees = [line[9:] for line in self._git("worktree", "list", "--porcelain") if "/" in line]
        if UNKNOWN in name:
            raise git.GitError(file_losses.UNKNOWN_TARGET)
        by_ending = [tree for tree in trees if tree.endswith(f"/{name}") and tree[:1] == "/"]
        path = os.path.realpath(os.path.join(self._folder, *by_ending[:1] or [name]))
        changed = git.lines(path, "status", "--porcelain") if os.path.isdir(path) else []
        if changed:
            stake = f"{counted(len(changed), 'uncommitted file')} in {places.shown(path)}"
            self._finding.objections.append(stake)
            if self._is_own and is_within(path, self._top) and path != self._top:
                file_losses.lose(self._findings, self._rule, [path])

    def unreachable_commits(self) -> None:
        """The commits that no branch or reflog leads to would be deleted at once."""
        count = sum(line.endswith(" commit") for line in self._git("prune", "--dry-run"))
        if count:
            self._finding.objections.append(counted(count, "unreachable commit"))


def lose_all_uncommitted(findings: Findings, rule: BuiltinRule, command: ShellCommand) -> None:
    """For an edit of files that cannot be named: any file of the repository may be among them."""
    with GitLosses(findings, rule, command.folder, command.elsewhere) as losses:
        losses.changes([], source=UNKNOWN)


def _unquoted(name: str) -> str:
    """git quotes an unusual name as C would."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
