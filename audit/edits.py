"""A change that would guard some jobs, in whichever scheduler's file."""

from typing import NamedTuple

from killgate.audit.model import Finding, Source


class Adoptee(NamedTuple):
    finding: Finding
    guard: list[str]  # `killgate run NAME ... --`
    scope: str | None

    def guard_named(self, suffix: str) -> list[str]:
        name = self.guard.index("run") + 1
        return [*self.guard[:name], self.guard[name] + suffix, *self.guard[name + 1 :]]


class Edit(NamedTuple):
    source: Source
    file: str
    names: list[str]
    shown: list[str]  # a diff with no context, or instructions; secrets hidden
    before: str | None = None  # None: there is no such file
    after: str | None = None  # None: it is for the operator to apply
    notes: tuple[str, ...] = ()


class CannotAdoptError(Exception):
    """Says why one job is left as it is."""


def diff(file: str, hunks: list[tuple[int, list[str], list[str]]], new: bool = False) -> list[str]:
    """From each change's first line, old lines and new lines. Context could hold a secret."""
    lines, shift = [f"--- {'/dev/null' if new else file}", f"+++ {file}"], 0
    for number, old, fresh in hunks:
        lines.append(f"@@ -{number - (not old)},{len(old)} +{number + shift},{len(fresh)} @@")
        lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in fresh)]
        shift += len(fresh) - len(old)
    return lines
