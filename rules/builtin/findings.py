"""What has been found so far in one call, and how that is put into words."""

import os

from killgate.core.text import counted
from killgate.rules.builtin import places
from killgate.rules.builtin.rule import COUNCIL, SAVE, BuiltinMatch, BuiltinRule
from killgate.rules.saves.at_risk import COPY, MAX_SAVE_BYTES, MAX_SAVE_PATHS, AtRisk

TOO_LARGE = (
    f"more than one save holds ({MAX_SAVE_BYTES // 1_000_000} MB, or {MAX_SAVE_PATHS:,} files)"
)
_MOST_COUNTED_BYTES = 2_000_000  # past this, the size is given in place of a count of lines
_MOST_NOTES = 3


class Finding:
    """What the call would destroy under one rule."""

    def __init__(self, rule: BuiltinRule, project: str) -> None:
        self.rule = rule
        self.at_risk = AtRisk(project)
        self.lost_files: set[str] = set()  # those whose content exists nowhere else
        self.other_losses: list[str] = []  # in words, such as "2 stashes"
        self.objections: list[str] = []  # losses that a save cannot make good, in words

    def lose_file(self, path: str) -> None:
        """Note a file whose content would be gone."""
        self.lost_files.add(path)
        self.at_risk.paths[path] = COPY

    @property
    def is_loss(self) -> bool:
        """Whether anything at all would be lost."""
        return bool(self.lost_files or self.other_losses or self.objections)

    def stake(self) -> str:
        """The loss in words."""
        notes = list(dict.fromkeys(self.objections))
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES} more"]
        files = [_described(self.lost_files)] if self.lost_files else []
        return "; ".join([*notes, *files, *dict.fromkeys(self.other_losses)])


class Findings:
    """The findings of one call, and what its earlier commands have done to the later ones."""

    def __init__(self, folder: str) -> None:
        self.project = places.project_of(folder)
        self.moved: dict[str, list[str]] = {}  # destination: the paths that were moved there
        self.packed: set[str] = set()  # those that went into an archive, with all that is in them
        self.linked: dict[str, str] = {}  # new link: where it points
        self.ignores_changed = False  # so a later git command may reach files that are ignored now
        self.git_verbs: set[str] = set()  # the git commands so far
        self.added: list[list[str]] = []  # for each `git add`: how `git ls-files` lists it
        self.switched_to: str | None = None  # the branch that one of them checked out
        self.doomed_refs: dict[str, str] = {}  # the refs that they moved or deleted, as they were
        self._by_rule: dict[str, Finding] = {}

    def under(self, rule: BuiltinRule) -> Finding:
        """The finding to add to for this rule."""
        if rule.name not in self._by_rule:
            self._by_rule[rule.name] = Finding(rule, self.project or "")
        return self._by_rule[rule.name]

    def object(self, rule: BuiltinRule, stake: str) -> None:
        """Send the call to the council."""
        self.under(rule).objections.append(stake)

    def matches(self, off: set[str]) -> list[BuiltinMatch]:
        """One match for each rule that is on, and under which something would be lost."""
        found = [
            finding
            for finding in self._by_rule.values()
            if finding.is_loss and off.isdisjoint((finding.rule.name, finding.rule.group))
        ]
        whole = AtRisk("")
        for finding in found:
            whole.include(finding.at_risk)
        copied = {path for path, how in whole.paths.items() if how == COPY}
        if len(whole.paths) > MAX_SAVE_PATHS or _size(copied) > MAX_SAVE_BYTES:
            for finding in found:
                if finding.at_risk.paths:
                    finding.objections.append(TOO_LARGE)
                    finding.at_risk.paths = {}
        return [
            BuiltinMatch(
                finding.rule,
                then=COUNCIL if finding.objections else SAVE,
                stake=finding.stake(),
                at_risk=finding.at_risk or None,
            )
            for finding in found
        ]


def _size(paths: set[str]) -> int:
    total = 0
    for path in paths:
        try:
            total += os.lstat(path).st_size
        except OSError:
            continue
    return total


def _described(paths: set[str]) -> str:
    files, size = counted(len(paths), "uncommitted file"), _size(paths)
    if size > _MOST_COUNTED_BYTES:
        return f"{files}, {size / 1e6:,.0f} MB"
    return f"{files}, {counted(sum(map(_lines_in, paths)), 'line')}"


def _lines_in(path: str) -> int:
    if os.path.islink(path) or not os.path.isfile(path):
        return 0
    try:
        with open(path, "rb") as file:
            return sum(1 for _ in file)
    except OSError:
        return 0
