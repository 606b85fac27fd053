"""Finds the values of secret variables in a text, however they are spelt there."""

import json
import re
from binascii import b2a_base64
from collections.abc import Iterator

from killgate.core import secret_patterns
from killgate.core.secret_values import Span, is_code, is_host, is_ordinary, is_random

_SHORTEST = 8  # anything shorter is found only as a whole word, and only if it is surely a secret
_SHORTEST_WORD = 5
_URL = r"([A-Za-z][\w+]{0,30})://(?:([^\s:/@]*)(?::(\S*))?@)?([^\s/?#@]*)(\S*)"
_NAMES_A_HOST = r"http|postgres|mysql|maria|redis|mongo|amqp|s?ftp|ssh|s3|smtp|mailto|json"


class KnownSecret:
    """One secret. With a `lead`, it counts only after that text, which stays readable."""

    def __init__(self, variable: str, value: str, lead: str = "") -> None:
        self.variable = variable
        self._value = value
        self._lead = lead
        self._is_word = len(value) < _SHORTEST or is_ordinary(value)
        self._encoded = [] if self._is_word or lead else list(_in_base64(value))
        run = _longest_run(lead + value)
        clues = {run, _percent_encoded(run), json.dumps(run)[1:-1]}
        clues |= {_longest_run(form[:16]) for form in self._encoded}
        if not (self._is_word or lead):
            clues.add(_longest_run(value[:_SHORTEST]) if len(value) > _SHORTEST else run)
        self.clues = {clue.casefold() for clue in clues}

    def find(self, text: str) -> Iterator[Span]:
        """As it is, escaped for a URL or a shell, in base64, or cut short."""
        spelt = "".join(map(_spellings, self._value))
        edge = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=-p)|(?<=%[0-9A-F]{2}))"
        pattern = rf"{edge}({spelt})(?![^\W_])" if self._is_word else f"({spelt})"
        if self._lead:
            pattern = f"{re.escape(self._lead)}({spelt})"
        yield from (found.span(1) for found in re.finditer(pattern, text))
        for form in self._encoded:
            if _longest_run(form[:16]) in text:
                either = re.sub(r"[+/]", "[-+/_]", form)
                ending = r"(?:[\w+/-]{0,3}={1,2}|[\w+/-]{1,2}(?![\w+/-]))?"
                yield from (found.span() for found in re.finditer(either + ending, text))
        if not (self._is_word or self._lead):
            yield from self._cut_short(text)

    def _cut_short(self, text: str) -> Iterator[Span]:
        start = text.find(self._value[:_SHORTEST])
        while start >= 0:
            end = start + _SHORTEST
            while end - start < len(self._value) and text.startswith(self._value[end - start], end):
                end += 1
            if text.startswith(("…", "..."), end) or (end == len(text) and end - start >= 12):
                yield start, end
            start = text.find(self._value[:_SHORTEST], end)


def secrets_in(variable: str, value: str, *, surely: bool) -> Iterator[KnownSecret]:
    """What to hide of a variable's value. `surely` says that the variable is meant for a secret."""
    value = value.strip()
    for start, end in secret_patterns.find(value, value.casefold()):
        if end - start >= _SHORTEST and not is_ordinary(value[start:end]):
            yield KnownSecret(variable, value[start:end])
    if re.match(_URL, value):
        for url in re.split(r"[\s,;]+(?=[A-Za-z][\w+]*://)", value):
            yield from _in_url(variable, url, surely)
        return
    if re.search(r"\s", value):
        for word in value.split():
            if is_random(word) or (len(word) >= _SHORTEST and surely and re.search(r"\d", word)):
                yield KnownSecret(variable, word)
        if is_code(value) and not _is_one_phrase(value):
            return
    if surely:
        if len(value) >= _SHORTEST_WORD and value.lower() != "false":
            yield KnownSecret(variable, value)
    elif len(value) >= _SHORTEST and not is_ordinary(value) and not _is_a_name(variable, value):
        yield KnownSecret(variable, value)


def _is_one_phrase(value: str) -> bool:
    """A passphrase may have punctuation that a command has too."""
    return "\n" not in value and not is_code(re.sub(r"[;|<>&(]", " ", value))


def _is_a_name(variable: str, value: str) -> bool:
    """Such as a host with no dots or a path with spaces, which only its variable can tell."""
    endings = ("host", "name", "server", "region", "dir", "path", "model", "bucket", "env")
    return variable.lower().endswith(endings) and not is_random(value)


def _in_url(variable: str, url: str, surely: bool) -> Iterator[KnownSecret]:
    """The credentials and tokens of a URL, each on its own. Its host stays readable."""
    from urllib.parse import unquote

    found = re.match(_URL, url)
    if not found:
        return
    scheme, user, password, host, rest = found.groups("")
    if len(password) >= _SHORTEST_WORD and password not in (user, host) and password not in scheme:
        yield from (KnownSecret(variable, form) for form in {password, unquote(password)})
    names_a_host = is_host(host) or re.match(_NAMES_A_HOST, scheme)
    parts = re.split(r"[/?&=#]", rest) + ([] if names_a_host else [host, *host.split(":")])
    for part in map(unquote, parts):
        looks_made = is_random(part) or (not password and re.search(r"\d", part))
        is_topic = surely and not password and not is_ordinary(part) and "@" not in part
        if len(part) >= _SHORTEST and (looks_made or is_topic):
            yield KnownSecret(variable, part)
    if is_random(user):
        yield KnownSecret(variable, user)
    secret = rest[1:] if names_a_host else host + rest
    if surely and secret and not password and not scheme.startswith("postgres"):
        yield KnownSecret(variable, secret, lead=found[0].removesuffix(secret))


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    forms = [rf"\\?{re.escape(character)}", f"(?i:{_percent_encoded(character)})"]
    if character == " ":
        forms += [r"[+\0\n]"]
    elif character == "'":
        forms += [r"'\\''", "'\"'\"'"]
    elif not character.isascii():
        forms += [rf"(?i:\\u{ord(character):04x})"]
    return f"(?:{'|'.join(forms)})"


def _percent_encoded(text: str) -> str:
    data = text.encode(errors="replace")
    return "".join(chr(b) if b < 128 and chr(b).isalnum() else f"%{b:02x}" for b in data)


def _in_base64(value: str) -> Iterator[str]:
    """What its encoding must hold, for each of the three places in a group where it can start."""
    data = value.encode(errors="replace")
    for shift in range(3):
        encoded = b2a_base64(bytes(shift) + data, newline=False).decode()
        yield encoded[(shift * 4 + 2) // 3 : (shift + len(data)) * 4 // 3]


def _longest_run(text: str) -> str:
    """Of letters and digits, which no escaping changes."""
    return max(re.findall(r"[^\W_]+", text), key=len, default="")
