"""Replaces secrets with `[masked]`, or with `[masked:NAME]` where their variable is known.

A mask never covers what could be a command, SQL or a host, and masking twice changes nothing more.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from killgate.core import secret_patterns
from killgate.core.secret_values import Span, is_code, maskable, suggests_a_secret

TYPE_CHECKING = False  # the hook loads this on every call, so its imports are kept light
if TYPE_CHECKING:
    from typing import Any

    from killgate.core.known_secrets import KnownSecret

MASK = "[masked]"
MASK_START = "[masked"  # of every mask: search for this
_ANY_MASK = r"\[masked(?::[\w.-]{1,64})?\]"
_ROUNDS = 4  # of masking what a mask has uncovered, and of JSON inside JSON


def mask_for(variable: str) -> str:
    """The mask that stands for a variable's value."""
    return f"{MASK_START}:{variable}]" if re.fullmatch(r"[\w.-]{1,64}", variable) else MASK


_Found = tuple[int, int, str]  # where a secret starts and ends, and its variable if that is known


class Masker:
    """Masks the values of the given variables, and whatever else looks like a secret.

    `stored` is what secrets.env holds, and `named` the variables that the policy names.
    `inherited` comes from an environment, which the governed program may have set, so it is
    trusted less. `every_variable` also masks the value of any `NAME=value`.
    """

    def __init__(
        self,
        stored: Mapping[str, str] | None = None,
        *,
        named: Collection[str] = (),
        inherited: Mapping[str, str] | None = None,
        every_variable: bool = False,
    ) -> None:
        values = list((stored or {}).items())
        for name, value in (inherited or {}).items():
            if is_code(value):
                values += [(name, word) for word in re.findall(r"[^\W_]{16,}", value)]
            else:
                spans = [(0, len(value))] if "://" in value else maskable(value)
                values += [(name, value[start:end]) for start, end in spans]
        self._known: list[KnownSecret] = []
        for name, value in values:
            from killgate.core.known_secrets import secrets_in

            self._known += secrets_in(name, value, surely=name in named or suggests_a_secret(name))
        self._every_variable = every_variable
        self.known_clues = {clue for secret in self._known for clue in secret.clues}

    def suspects(self, text: str) -> bool:
        """False only if there is certainly nothing to mask, in plain text or in its JSON."""
        folded = text.casefold()
        if self._every_variable or any(map(folded.__contains__, self.known_clues)):
            return True
        # Most records hold one of these words, and neither names a secret.
        folded = folded.replace('"tokens_', "").replace('"authorized"', "")
        for clue in secret_patterns.CLUES:  # every record passes here, and `any` is slower
            if clue in folded:
                return True
        return "\\u" in folded

    def __call__(self, text: str) -> str:
        return self._text(text, depth=0)

    def words(self, words: Sequence[str]) -> list[str]:
        """Masks a command, where a secret may be told only by the word before it."""
        joined = "".join(f"\0{word}" for word in words) + "\0"
        if not self.suspects(joined):
            return list(words)
        found = iter(self._find(joined))
        secret, offset, masked = next(found, None), 1, []
        for word in words:
            end, inside = offset + len(word), []
            while secret and secret[0] < end:
                secret_start, secret_end, variable = secret
                start, stop = max(secret_start, offset), min(secret_end, end)
                if start < stop:
                    inside.append((start - offset, stop - offset, variable))
                if secret_end > end:
                    break
                secret = next(found, None)
            masked.append(self(_replaced(word, inside)))
            offset = end + 1
        return masked

    def field(self, name: str, value: str) -> str:
        """Masks the value of a variable or a field, whose name may say that it is a secret."""
        if self.suspects(name) and (spans := list(secret_patterns.in_field(name, value))):
            value = _replaced(value, self._find(value, spans))
        return self(value)

    def pair(self, table: "Mapping[str, Any]") -> "Mapping[str, Any]":
        """Masks the `value` of a table whose `name` says that it is a secret."""
        name = secret_patterns.paired_name(table)
        if name is None:
            return table
        return {
            label: self.field(name, item) if secret_patterns.is_paired_value(label, item) else item
            for label, item in table.items()
        }

    def data(self, value: "Any") -> "Any":
        """Masks every string in JSON data. A list of strings is taken for a command."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, Mapping):
            return {
                self(name): self.field(name, item) if isinstance(item, str) else self.data(item)
                for name, item in self.pair(value).items()
            }
        if isinstance(value, list | tuple):
            is_command = all(isinstance(item, str) for item in value)
            return self.words(value) if is_command else [self.data(item) for item in value]
        return value

    def _text(self, text: str, depth: int) -> str:
        if not self.suspects(text):
            return text
        if "\\" in text and depth < _ROUNDS:
            strings = r'"(?:[^"\\\n]++|\\.)*+"?'
            text = re.sub(strings, lambda found: self._json_string(found[0], depth), text)
        for _ in range(_ROUNDS):
            found = self._find(text)
            if not found:
                break
            text = _replaced(text, found)
        return text

    def _json_string(self, literal: str, depth: int) -> str:
        """Escapes can hide a secret or its edges, so the string is masked as it reads."""
        if "\\" not in literal or not self.suspects(literal):
            return literal
        import json

        try:
            text = json.loads(literal)
        except ValueError:
            return literal
        masked = self._text(text, depth + 1)
        if masked == text:
            return literal
        spelt = json.dumps(masked, ensure_ascii=literal.isascii())
        return spelt.encode(errors="backslashreplace").decode()

    def _find(self, text: str, also: Iterable[Span] = ()) -> list[_Found]:
        """In order, with those that touch merged, and none that overlaps an earlier mask."""
        folded = text.casefold()
        spans = secret_patterns.find(text, folded, every_variable=self._every_variable)
        found = [(*span, "") for span in (*spans, *also)]
        for secret in self._known:
            if any(map(folded.__contains__, secret.clues)):
                found += [(*span, secret.variable) for span in secret.find(text)]
        if not found:
            return []
        from bisect import bisect_right

        masks = [mask.span() for mask in re.finditer(_ANY_MASK, text)]
        ends = [end for _, end in masks]
        merged: list[_Found] = []
        for start, end, variable in sorted(found):
            next_mask = bisect_right(ends, start)
            if next_mask < len(masks) and masks[next_mask][0] < end:
                continue
            if merged and start <= merged[-1][1]:
                start, last_end, last_variable = merged.pop()
                end, variable = max(last_end, end), last_variable or variable
            merged.append((start, end, variable))
        return merged


def _replaced(text: str, found: Iterable[_Found]) -> str:
    pieces, done = [], 0
    for start, end, variable in found:
        pieces += [text[done:start], mask_for(variable)]
        done = end
    return "".join(pieces) + text[done:]
