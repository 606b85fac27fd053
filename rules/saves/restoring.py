"""Put a save back. All that can be checked is checked before the project is touched."""

import os
import shutil
import stat
from itertools import takewhile
from pathlib import Path

from killgate.core.locks import Lock
from killgate.core.text import counted
from killgate.rules.saves import git, storage
from killgate.rules.saves.at_risk import COPY, MODE_ONLY, AtRisk, SaveError, is_within, tree
from killgate.rules.saves.storage import Save, SavedPath

_TIMEOUT = 300  # seconds for a git command or another undo; no agent's hook is waiting on this


class Restored:
    """The save that was put back, and the id of the new save that holds what it overwrote."""

    def __init__(self, save: Save, overwritten: str | None, warnings: list[str]) -> None:
        self.save = save
        self.overwritten = overwritten
        self.warnings = warnings  # of later commits that it took off their branches


def restore(home: str | Path, save_id: str, agent: str = "") -> Restored:
    """Put back a save's files, modes, index, branches and stashes. Raises SaveError.

    What that would overwrite is saved first, in `agent`'s name. It is safe to run again.
    """
    save = storage.find(home, save_id)
    with Lock(save.folder, _TIMEOUT) as held:
        if not held:
            raise SaveError(f"Another undo of save {save_id} is taking too long.")
        return _restore(home, save, agent)


def _restore(home: str | Path, save: Save, agent: str) -> Restored:
    try:
        plan = _Plan(save)
        present, warnings = plan.overwritten(), plan.commits_taken_off()
        command = f"killgate undo {save.id}"
        earlier = storage.save(home, present, command, agent, spared=save.id) if present else None
    except (OSError, SaveError) as error:
        reason = str(error).rstrip(".")
        raise SaveError(
            f"Save {save.id} was not put back, and no file changed: {reason}."
        ) from None
    try:
        plan.carry_out()
    except (OSError, SaveError) as error:
        raise SaveError(
            f"Save {save.id} was only partly put back: {error}. Mend that, and undo it again."
        ) from None
    return Restored(save, earlier, warnings)


class _Plan:
    """What has to change for the project to be as it was."""

    def __init__(self, save: Save) -> None:
        self._save = save
        self._project = save.project
        self._content = (save.folder / storage.CONTENT).read_bytes()
        if len(self._content) != save.content_size:
            raise SaveError(f"its content in {save.folder} is damaged")
        self._unpack()
        self._blobs = self._committed_content()
        now = {name: self._ref(name) for name in save.refs}
        self._moved = {name: value for name, value in now.items() if value != save.refs[name]}
        self._checkout = self._differences_from_head() if self._moved else {}
        self._entries = [entry for entry in save.paths if self._must_write(entry)]
        self._refuse_links()

    def overwritten(self) -> AtRisk:
        """The present state of all that would change."""
        present = AtRisk(self._project)
        changed = [entry.path for entry in self._entries if entry.kind not in ("folder", "mode")]
        for path in map(self._full, [*changed, *self._checkout]):
            if self._is_reachable(path):
                present.paths |= dict.fromkeys(tree(path), COPY)
        for entry in self._entries:
            path = self._full(entry.path)
            is_there = os.path.lexists(path) and self._is_reachable(path)
            if entry.kind in ("folder", "mode") and is_there:
                present.paths.setdefault(path, MODE_ONLY if entry.kind == "mode" else COPY)
        present.refs = dict(self._moved)
        present.index = self._present_index()
        exists = any(map(os.path.lexists, present.paths))
        return present if exists or any(self._moved.values()) or present.index else AtRisk("")

    def commits_taken_off(self) -> list[str]:
        """A sentence for each branch that has gained commits which it lacked in the save."""
        sentences = []
        for name, now in self._moved.items():
            then = self._save.refs[name]
            if name.startswith("refs/heads/") and now and then:
                count = int(self._git("rev-list", "--count", now, "--not", then))
                if count:
                    commits, branch = counted(count, "later commit"), storage.ref_name(name)
                    sentences.append(f"This took {commits} off {branch}, which was at {now[:8]}.")
        return sentences

    def carry_out(self) -> None:
        self._move_refs()
        self._check_out()
        for entry in self._entries:
            self._write(entry)
        for entry in reversed(self._entries):  # a read-only folder is locked after it is filled
            if entry.kind == "folder":
                os.chmod(self._full(entry.path), entry.mode)
        self._update_index(self._save.index)
        if self._save.to_be_added:
            names = git.joined(self._save.to_be_added, "\0")
            self._git("update-index", "--force-remove", "-z", "--stdin", given=names)
            from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self._git("--literal-pathspecs", "add", "-Nf", *from_input, given=names)
        for commit, message in reversed(self._save.stashes.items()):
            self._put_stash_back(commit, message)

    def _put_stash_back(self, commit: str, message: str) -> None:
        """git stores only on top, so those that belong above it are stored again."""
        present, order = git.stashes(self._project), self._save.stash_order
        if commit in dict(present):
            return
        older = order[order.index(commit) :] if commit in order else order
        above = list(takewhile(lambda stash: stash[0] not in older, present))
        for one, text in reversed([*above, (commit, message)]):
            self._git("stash", "store", "--message", text, one)
        # Their old entries go only now, so that an undo that is killed loses none.
        stored = len(git.stashes(self._project)) - len(present)
        for _ in range(stored - 1):
            self._git("stash", "drop", "--quiet", f"stash@{{{stored}}}")

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git.run(self._project, *arguments, given=given, seconds=_TIMEOUT)

    def _full(self, name: str) -> str:
        path = os.path.normpath(os.path.join(self._project, name))
        if not is_within(path, self._project):
            raise SaveError(f"{name} is outside the project")
        return path

    def _is_reachable(self, path: str) -> bool:
        """Whether no link stands among the folders that lead to a path."""
        return os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)

    def _refuse_links(self) -> None:
        """A link where a folder was would lead the writing astray, unless the save replaces it."""
        replaced = {self._full(entry.path) for entry in self._entries if entry.kind == "folder"}
        names = [*(entry.path for entry in self._entries), *self._checkout]
        for folder in {os.path.dirname(self._full(name)) for name in names}:
            while folder != "/":
                if os.path.islink(folder) and folder not in replaced:
                    raise SaveError(f"{folder} is now a link; move it away first")
                folder = os.path.dirname(folder)

    def _unpack(self) -> None:
        pack = self._content[self._save.pack_start :]
        if pack:
            self._git("unpack-objects", "-q", given=pack)
        tips = [tip for tip in self._save.refs.values() if tip and not tip.startswith("ref: ")]
        if tips or self._save.stashes:
            try:
                self._git(
                    "rev-list", "--quiet", "--objects", *tips, *self._save.stashes, "--not", "--all"
                )
            except git.GitError as error:
                raise SaveError(
                    f"the commits that it builds on are gone, so undo later saves first: {error}"
                ) from None

    def _committed_content(self) -> dict[str, bytes]:
        wanted = {entry.source for entry in self._save.paths if entry.kind == "committed"}
        answer = self._git("cat-file", "--batch", given=git.joined(list(wanted))) if wanted else b""
        blobs, place = {}, 0
        while place < len(answer):
            end = answer.index(b"\n", place)
            blob, *_, size = answer[place:end].decode().split()
            place = end + 1
            if size != "missing":
                blobs[blob] = answer[place : place + int(size)]
                place += int(size) + 1
        return blobs

    def _ref(self, name: str) -> str:
        return git.head(self._project) if name == "HEAD" else git.object_id(self._project, name)

    def _differences_from_head(self) -> dict[str, str]:
        """If the checked-out commit is to change: the index line for each path that differs."""
        refs = self._save.refs
        target = (refs.get("HEAD") or git.head(self._project)).removeprefix("ref: ")
        before = git.object_id(self._project, "HEAD")
        after = refs.get(target) or git.object_id(self._project, target)
        if not (before and after):
            return {}
        fields = git.lines(self._project, "diff-tree", "-r", "-z", "--no-renames", before, after)
        changes = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {path: f"{mode} {blob} 0\t{path}" for (_, mode, _, blob, _), path in changes}

    def _bytes(self, entry: SavedPath) -> bytes:
        if entry.kind == "committed":
            return self._blobs[entry.source]
        return self._content[entry.start : entry.start + entry.size]

    def _must_write(self, entry: SavedPath) -> bool:
        path = self._full(entry.path)
        if entry.kind == "committed" and entry.source not in self._blobs:
            return False  # its commit has since been thrown away; the rest is still worth having
        if entry.path in self._checkout:
            return True
        if not (os.path.lexists(path) and self._is_reachable(path)):
            return entry.kind not in ("absent", "mode")
        status = os.lstat(path)
        same_mode = stat.S_IMODE(status.st_mode) == entry.mode
        match entry.kind:
            case "link":
                return not stat.S_ISLNK(status.st_mode) or os.readlink(path) != entry.source
            case "folder":
                return not (stat.S_ISDIR(status.st_mode) and same_mode)
            case "mode":
                return stat.S_ISREG(status.st_mode) and not same_mode
            case "file" | "committed" if stat.S_ISREG(status.st_mode) and same_mode:
                wanted = self._bytes(entry)
                return status.st_size != len(wanted) or Path(path).read_bytes() != wanted
        return True

    def _present_index(self) -> list[str]:
        """Index lines that bring back what is staged now for the paths whose entries change."""
        planned = [*self._checkout.values(), *self._save.index]
        if not planned:
            return []
        ids = {line.partition("\t")[2]: line.split()[1] for line in planned}
        staged = git.lines(self._project, "ls-files", "--stage", "-z")
        present = [line for line in staged if line.partition("\t")[2] in ids]
        if set(present) == {line for line in planned if int(line.split()[0])}:
            return []
        return [git.index_removal(path, blob) for path, blob in ids.items()] + present

    def _move_refs(self) -> None:
        for name in self._moved:
            value = self._save.refs[name]
            if value.startswith("ref: "):
                self._git("symbolic-ref", name, value.removeprefix("ref: "))
            elif value:
                self._git("update-ref", "--no-deref", "-m", "killgate undo", name, value)
            else:
                self._git("update-ref", "-d", name)

    def _check_out(self) -> None:
        self._update_index(list(self._checkout.values()))
        modes = {name: int(line.split()[0]) for name, line in self._checkout.items()}
        for name, mode in modes.items():
            if not mode and not os.path.isdir(self._full(name)):
                Path(self._full(name)).unlink(missing_ok=True)
        wanted = [name for name, mode in modes.items() if mode]
        if wanted:
            self._git("checkout-index", "-f", "-u", "-z", "--stdin", given=git.joined(wanted, "\0"))

    def _update_index(self, lines: list[str]) -> None:
        if lines:
            self._git("update-index", "-z", "--index-info", given=git.joined(lines, "\0"))

    def _write(self, entry: SavedPath) -> None:
        path = Path(self._full(entry.path))
        if not self._is_reachable(str(path)):
            raise SaveError(f"a folder above {path} is a link")
        is_folder = path.is_dir() and not path.is_symlink()
        if entry.kind == "mode":
            path.chmod(entry.mode)
        elif entry.kind == "folder":
            if not is_folder:
                path.unlink(missing_ok=True)
                path.mkdir(mode=0o700, parents=True)
        else:
            if is_folder:
                shutil.rmtree(path)
            self._replace(path, entry)

    def _replace(self, path: Path, entry: SavedPath) -> None:
        if entry.kind == "absent":
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind == "link":
            path.unlink(missing_ok=True)
            path.symlink_to(entry.source)
            return
        # The draft's name is short, since the file's own may be as long as a name can be. It is the
        # same each time, so that undoing again clears away the draft of an undo that was killed.
        draft = path.with_name(f".undo-{self._save.id}")
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(self._bytes(entry))
        draft.chmod(entry.mode)
        draft.replace(path)
