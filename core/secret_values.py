"""What a name or a value looks like: a secret, an ordinary word, or something that could run."""

import re
from collections.abc import Iterator
from functools import lru_cache

TYPE_CHECKING = False  # the hook loads this on every call, and typing is slow to import
if TYPE_CHECKING:
    from typing import Literal

Span = tuple[int, int]

_SECRET_WORD = r"pass(?!e[ds]|ing|enger)|pwd|secret|token(?!s|iz)|key|auth(?!or)|cred|cookie|hook"
_SECRET_ENDING = (
    r"(?:pass_?(?:word|wd|phrase|code)|(?:^|_|ssh|db|pg|store|key)pass|_pwd?|^pwd|secret|token"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|master|license|app"
    r"|subscription)_?key|secret_key_base|(?:cli|_)auth)(?:_?\d+|_(?:prod|dev|test|live|b64))?$"
)
_NOT_SECRET = (
    r"(?:^|_)(?:sort|primary|foreign|cache|public|pub|partition|idempotency|object|s3|ssh|page"
    r"|next|eos|bos|pad|no|ask|is|has|use|first|second)_(?:key|token|pass\w*|auth)$"
    r"|_(?:file|path|dir|name|id|env|type|url|stdin|sock|fd)$"
)
_HOST = r"(?:(?:[a-z0-9-]{1,63}\.)+[a-z]{2,12}|\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d{1,5})?"
_REFERENCE = (
    r"\$(?:[A-Z_][A-Z0-9_]*(?![a-z0-9A-Z_])|(?:[a-z_]+|\d|env:\w+)$)|\{\{|\{[\w.\[\]'\"]*\}"
    r"|%(?:\(\w+\))?s$|%\w+%$|<[\w -]+>$|(?:env|file):"
)
_SQL = (
    r"\b(?:drop|truncate|alter|create)\s+(?:table|database|schema|user|role|index|view)\b"
    r"|\b(?:delete\s+from|insert\s+into|update\s+\S+\s+set|grant\s+all|or\s+\S+=)"
    r"|^\s*(?:select|drop|truncate)\s"
)
_PROGRAM = (
    r"(?:^|\s)(?:rm|mv|cp|dd|sh|bash|sudo|eval|exec|p?kill|killall|reboot|shutdown|poweroff|halt"
    r"|curl|wget|ssh|git|docker|kubectl|terraform|systemctl|python3?|psql|dropdb|npm|aws)(?:\s|$)"
)


@lru_cache(maxsize=1024)
def secrecy_of(name: str) -> 'Literal["sure", "maybe", "no"]':
    """Whether a variable, option or field of this name holds a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[./-]", "_", name).lower().strip("_")
    if re.search(_NOT_SECRET, words):
        return "no"
    if re.search(_SECRET_ENDING, words) or (name.isupper() and words.endswith("_key")):
        return "sure"
    return "maybe" if re.search(rf"{_SECRET_WORD}|(?:^|_)sig(?:nature)?$", words) else "no"


def suggests_a_secret(name: str) -> bool:
    """A looser test than `secrecy_of`, for a variable that is kept among secrets."""
    return bool(re.search(_SECRET_WORD, name.lower()))


def is_random(value: str) -> bool:
    """Whether it holds a long run of characters such as only a generator makes."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", run))
        if changes >= 2 or len(re.findall(r"[a-z][A-Z]", run)) * 4 >= len(run):
            return True
    return False


def is_path(value: str) -> bool:
    """A key in base64 may start with a slash too, and is no path."""
    if re.fullmatch(r"[A-Za-z0-9+/=]+", value) and is_random(value.replace("/", "")):
        return False
    return bool(re.fullmatch(r"(?:~|\.{1,2})?/[\w./*@+-]*|[a-z_]+(?:/[a-z_.-]+)+/?", value))


def is_host(value: str) -> bool:
    """A dotted name or an IPv4 address, with or without a port."""
    return len(value) < 260 and bool(re.fullmatch(_HOST, value))


def is_ordinary(value: str) -> bool:
    """One plain ASCII word, a host name or a path."""
    is_word = re.fullmatch(r"[A-Z]?[a-z]{1,20}|[A-Z]{1,20}", value)
    return bool(is_word) or is_host(value) or is_path(value)


def is_code(value: str) -> bool:
    """Whether several words read as a command or as SQL, and not as a passphrase."""
    if not re.search(r"\s", value):
        return False
    shell = r"[;|<>`\n]|&&|\$[({]|\w\(|\s(?:--?\w|[~.]{0,2}/)"
    return bool(re.search(f"{shell}|{_PROGRAM}", value) or re.search(_SQL, value, re.I))


def maskable(value: str, *, ends_a_word: bool = True) -> Iterator[Span]:
    """The parts of a supposed secret that may be hidden: all but what a shell or SQL could run."""
    if re.match(_REFERENCE, value) or not re.search(r"[^\W_]", value):
        return
    if value.isalpha() and re.fullmatch(_PROGRAM, value):
        return
    if is_code(value):
        first = re.match(r"[\w+=%.!@#-]+(?=[;|&`$'])", value)
        if first and not is_ordinary(first[0]):
            yield first.span()
        return
    if substitution := re.search(r"[$<>]\(|\$\{|\$IFS|`|\b[a-z_.]{3,}\(['\"]", value):
        value = value[: substitution.start()]
    start = 0
    # After an operator, a lower-case word or a path could be a program or a file to overwrite.
    ending = r"(?=[;|&<>)]|$)" if ends_a_word else r"(?=[;|&<>)])"
    runnable = rf"(?<![;|&<>])[;|&<>]++\(?(?:[a-z][a-z_.-]++\d?|[~.]{{0,2}}/[\w./-]++){ending}"
    for found in re.finditer(runnable, value):
        if value[start : found.start()].strip(";|&<>()"):
            yield start, found.start()
        start = found.end()
    if value[start:].strip(";|&<>()"):
        yield start, len(value)
