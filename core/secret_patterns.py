"""Finds secrets that nobody has declared, by their shape or by what stands before them.

Every pattern is tried only if one of its clues, a plain substring, is in the text, so most texts
compile and run none. The words of a command arrive joined by NUL.
"""

import re
from collections.abc import Iterator, Mapping

from killgate.core.secret_values import Span, is_path, is_random, maskable, secrecy_of

_TAIL = r"[A-Za-z0-9_-]"
_WORDS = rf"(?:[a-z]{{1,15}}\d{{0,4}}[_-]|\d{{1,8}}[_-])++[a-z]{{0,15}}\d{{0,8}}(?!{_TAIL})"
_SHAPES = {
    "sk-": rf"sk-(?!{_WORDS}){_TAIL}{{16,}}",
    "k_live_": rf"[sr]k_live_{_TAIL}{{16,}}",
    "k_test_": rf"[sr]k_test_{_TAIL}{{16,}}",
    "whsec_": r"whsec_[A-Za-z0-9+/]{20,}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{20,}}" for kind in "pousr"},
    "github_pat_": rf"github_pat_{_TAIL}{{20,}}",
    "glpat-": rf"glpat-{_TAIL}{{20,}}",
    "xox": rf"xox[abeprs]-{_TAIL}{{10,}}",
    "akia": r"AKIA[A-Z0-9]{16}",
    "asia": r"ASIA[A-Z0-9]{16}",
    "aiza": rf"AIza{_TAIL}{{30,}}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": rf"pypi-AgE{_TAIL}{{30,}}",
    "kgt_": rf"kgt_{_TAIL}{{20,}}",
    "eyj": rf"eyJ{_TAIL}{{8,}}+\.{_TAIL}{{8,}}+\.{_TAIL}*",
    ":aa": rf"\d{{6,12}}:AA{_TAIL}{{30,}}",  # a Telegram bot
}
# Not inside a word, though it may follow an escape.
_EDGE = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

# Between two words: of a shell line, of a command's list, or of a list that is written out.
_GAP = r"""(?:[ \t]++(?:\\\n[ \t]*+)?|\0|\\*+["'],\s*+)"""
_LATER = r"""\b(?:[^;&|\n]|(?<=\\)\n){0,300}?(?<=[\s\0"'])"""  # in the same command
_USER = r"""\$?\\*+["']?[\w.@\\${}-]{0,100}+"""
# What comes just before a password, for programs that do not spell the option out.
_LEADS = {
    ("mysql", "mariadb", "7z"): (
        rf"\b(?:mysql\w*|mariadb|7z\w?){_LATER}-p"
        r"""(?![\s\0]|["'][,\]]|\d+:\d|(?:rint|erm|ath|rune)\b)"""
    ),
    ("sshpass",): rf"\bsshpass{_GAP}[\"']?-p{_GAP}?",
    ("mongo",): rf"\bmongo[a-z]*{_LATER}-p{_GAP}(?!\d+:\d)",
    ("login",): rf"\b(?:docker|podman|registry|az|cf|oc){_GAP}[\"']?login{_LATER}-p{_GAP}",
    ("redis-cli",): rf"\bredis-cli{_LATER}-a{_GAP}",
    ("ldap",): rf"\bldap[a-z]+{_LATER}-w{_GAP}?",
    ("zip", "sqlcmd", "ipmitool", "mosquitto_"): (
        rf"\b(?:zip|unzip|sqlcmd|ipmitool|mosquitto_[a-z]+){_LATER}-P{_GAP}?"
    ),
    ("openssl",): rf"\bopenssl{_LATER}(?:-[kK]{_GAP}|pass:)",
    ("curl", "wget", "http"): (
        rf"\b(?:curl|wget|https?(?!:)){_LATER}(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user|-a|--auth)"
        rf"(?:=|{_GAP})?{_USER}:(?!//)"
    ),
    ("lftp", "smbclient"): rf"\b(?:lftp|smbclient){_LATER}-[uU]{_GAP}?{_USER}[,%]",
    ("sqlplus", "expdp", "impdp", "rman"): rf"\b(?:sqlplus|expdp|impdp|rman){_LATER}\w{{1,40}}/",
    ("htpasswd",): rf"\bhtpasswd{_GAP}-\w{{0,4}}b\w{{0,4}}(?:{_GAP}[^\s\0]{{1,200}}+){{2}}{_GAP}",
    ("identified", "password"): (
        r"(?i)\b(?:identified(?: with \w{1,40})? by|(?:with|login|encrypted|(?:user|role) \S{1,64})"
        r" password) +(?=')"
    ),
    ("</pass", "</secret", "</token", "</apikey"): r"(?i)<(?:password|secret|token|apikey)>",
    ("auth=",): r"""\bauth=\w{0,20}\((["'])[^"'\n]{0,100}\1, *(?=["'])""",
    ("machine ",): r"\bmachine \S{1,200}\s+login \S{1,200}\s+password +",
    ("stdin", "sudo -s", "passphrase", "kinit", "chpasswd"): (
        r"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) +(?=[^|;&\n]{1,200}\|[^|;&\n]{0,200}"
        r"(?:password-stdin|sudo -S|passphrase|kinit|chpasswd))"
    ),
}
_NAME_CLUES = ("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "sig=", "signat")
_LEAD_CLUES = (clue for clues in _LEADS for clue in clues)
CLUES = (
    *_NAME_CLUES,
    *_SHAPES,
    "://",
    "bearer ",
    "aws",
    # Every record is searched for each clue, so those that hold a shorter one are left out.
    *(clue for clue in _LEAD_CLUES if not any(map(clue.__contains__, _NAME_CLUES))),
)

_SIGN = r"""(?:\\*+["']\]?)?[ \t]*+(?:=>|:=|=(?![=~])|:(?![:/]))[ \t]*+"""
_NAMED = rf"(?<![\w.$-])(?P<name>[\w.-]{{1,80}}+)(?:(?P<sign>{_SIGN})|(?=(?P<gap>{_GAP})))"
_MAY_NAME_A_VALUE = r"[:=]|set|(?<![\w.$-])-"  # a sign, `set`, or the start of an option
_QUOTE = r"""'(?:"'){2,40}|'\\''|\\{0,7}["']"""  # also as it is spelt inside other quotes
_BARE = r"""(?:[^\s\0;&|<>()"'`\\,]|\\[^\w\s"'\\]|,(?=[^\s\0"'=]{1,40}+(?!=))|(?<=\$)\()*+"""
_NOT_A_VALUE = (
    r"(?i)true|false|none|null|nil|undefined|yes|no|on|off|[01]|str|string|int|bool|bytes|any"
    r"|required|optional|bearer|basic|x{3,}"
)
_USED_AS_CODE = r"(?:^|[;&|\n(]|eval|exec|sudo|ssh|-c|-rf)[ \0\"]{0,4}\$\{?(\w+)"
_HEADERS = ("authorization", "cookie")  # of which only a part is secret
_LONGEST = 8192  # of one value

# A pair gives a secret's name as data: {"name": "TOKEN", "value": "…"} or ["TOKEN", "…"].
_NAME_LABELS = ("name", "key", "header", "field", "var", "variable")  # or how the label ends
_VALUE_LABEL = r"(?i:[a-z_]{0,12}value)"
_PAIRED_NAME = r"[\w./-]{1,80}+"


def find(text: str, folded: str, *, every_variable: bool = False) -> Iterator[Span]:
    """Where the secrets are. `folded` is the text in lower case, to look for clues in."""
    for clue, shape in _SHAPES.items():
        if clue in folded:
            yield from (found.span() for found in re.finditer(_EDGE + shape, text))
    for clues, lead in _LEADS.items():
        if any(map(folded.__contains__, clues)):
            yield from _after(lead, text)
    if "://" in text:
        yield from _in_urls(text)
    if "private key" in folded:
        yield from _private_keys(text)
    if "akia" in folded or "asia" in folded or "aws" in folded:
        yield from _aws_secret_keys(text)
    if "authorization" in folded or "cookie" in folded or "bearer " in folded:
        yield from _in_headers(text)
    if every_variable or any(map(folded.__contains__, _NAME_CLUES)):
        yield from _named_values(text, every_variable)
        yield from _in_listed_pairs(text)
        if "value" in folded:
            yield from _in_labelled_pairs(text)


def in_field(name: str, value: str) -> Iterator[Span]:
    """Where the secret is in the value of a variable or a field, going by its name."""
    if name.lower().endswith(_HEADERS):
        shift = len(name) + 1
        yield from ((start - shift, end - shift) for start, end in _in_headers(f"{name}:{value}"))
    elif _may_be_secret(value, secrecy_of(name)):
        yield from maskable(value)


def paired_name(table: Mapping[str, object]) -> str | None:
    """The name of a secret that a table gives as data, if it gives one."""
    for label, item in table.items():
        is_name = isinstance(item, str) and label.lower().endswith(_NAME_LABELS)
        if is_name and re.fullmatch(_PAIRED_NAME, str(item)) and _names_a_secret(str(item)):
            return str(item)
    return None


def is_paired_value(label: str, item: object) -> bool:
    """Whether this field of a table is the text that `paired_name` names."""
    return isinstance(item, str) and bool(re.fullmatch(_VALUE_LABEL, label))


def _in_labelled_pairs(text: str) -> Iterator[Span]:
    """A name and a value, each under its label, in either order and a few fields apart at most."""
    label = f"(?i:{'|'.join(_NAME_LABELS)})"
    name = rf"""{label}(?:{_SIGN}|(?<=--name){_GAP})["']?(?P<name>{_PAIRED_NAME})["']?"""
    value = rf"{_VALUE_LABEL}(?P<sign>{_SIGN}|(?<=--value){_GAP})"
    other = r""",\s*+["']\w{1,40}+["']: ?(?:"[^"]{0,200}+"|'[^']{0,200}+'|[\w.]{1,40}+)"""
    apart = rf"""(?:{other}){{0,4}}?[,\s\0]++(?:["']|--)?"""
    quoted = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    name_first = rf"(?={name}{apart}{value})"
    value_first = rf"""(?<=[\s"'({{])(?={value}{quoted}{apart}[A-Za-z_]{{0,12}}{name}\s*+[,)}}])"""
    for pattern in (name_first, value_first):
        done = 0
        for found in re.finditer(pattern, text):
            at, called = found.end("sign"), found["name"]
            if at < done or not _names_a_secret(called):
                continue
            start, done = _value_at(text, at)
            # A variable in code, as in `value=form.password)`, is not the secret itself.
            if not re.fullmatch(r"[A-Za-z_][A-Za-z_.]*+(?:[,)(]|\[.*)", text[at : done + 1]):
                yield from _in_field_at(called, text, start, done)


def _in_listed_pairs(text: str) -> Iterator[Span]:
    """A list of just a name and a value, or an Authorization header anywhere in a list."""
    if text.startswith("\0"):
        pair = rf"(?P<opens>\A)?\0(?P<name>{_PAIRED_NAME})(?=\0(?P<value>[^\0]*+)\0(?P<closes>\Z)?)"
    else:
        pair = (
            rf"""(?P<opens>[\[(]\s*+)?["'](?P<name>{_PAIRED_NAME})["'],\s*+(?=(?P<quote>["'])"""
            r"(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.)*+)(?P=quote)(?P<closes>,?\s*+[\])])?)"
        )
    for found in re.finditer(pair, text):
        name, value = found["name"], found["value"]
        is_pair = found["opens"] is not None and found["closes"] is not None
        if (is_pair and not _is_plain_list(name, value)) or name.lower().endswith("authorization"):
            yield from _in_field_at(name, text, *found.span("value"))


def _is_plain_list(first: str, second: str) -> bool:
    """Whether two words are rather a program and its argument, or two columns or variables."""
    if first.startswith("x-"):  # a header
        return False
    is_program = first.islower() and re.search(r"[./-]", first)
    return bool(is_program or re.fullmatch(r"[a-z_./ -]+|[A-Z_]+", first + second))


def _names_a_secret(name: str) -> bool:
    """Whether `in_field` could find anything under this name."""
    return name.lower().endswith(_HEADERS) or secrecy_of(name) != "no"


def _in_field_at(name: str, text: str, start: int, end: int) -> Iterator[Span]:
    return ((start + first, start + last) for first, last in in_field(name, text[start:end]))


def _after(lead: str, text: str) -> Iterator[Span]:
    end = 0
    for found in re.finditer(lead, text):
        if found.end() >= end:
            inside_quotes = re.search(r"""[\0"'][\w.@-]*:$""", found[0])
            start, end = _value_at(text, found.end(), whole_word=bool(inside_quotes))
            yield from _parts(text, start, end)


def _may_be_secret(value: str, secrecy: str) -> bool:
    if secrecy == "no" or re.fullmatch(_NOT_A_VALUE, value) or is_path(value):
        return False
    if re.match(r"\w+://|-----BEGIN", value):  # these have rules of their own, which keep the host
        return False
    return secrecy == "sure" or (is_random(value) and not re.search(r"\s|\.\w{2,4}$", value))


def _parts(text: str, start: int, end: int, *, ends_a_word: bool = True) -> Iterator[Span]:
    for first, last in maskable(text[start:end], ends_a_word=ends_a_word):
        yield start + first, start + last


def _value_at(text: str, start: int, *, whole_word: bool = False) -> Span:
    """The value that starts here, without its quotes."""
    stop = start + _LONGEST
    opening = re.compile(rf"[$bru]?({_QUOTE})").match(text, start)  # also $'…' and b'…'
    if opening:
        closing = re.escape(opening[1])
        start, pattern = opening.end(), rf"(?:(?!{closing})(?:\\.|[^\n\0]))*+"
    elif text[start - 1 : start] == "\0" or (whole_word and "\0" in text[start:stop]):
        pattern = r"[^\0]*"
    elif whole_word:
        pattern = r"""(?:[^"'\n\\]|\\[^"'])*+"""
    else:
        pattern = _BARE
    found = re.compile(pattern).match(text, start, stop)
    return start, found.end() if found else start


def _named_values(text: str, every_variable: bool) -> Iterator[Span]:
    """After `NAME=`, `name: `, `"name": `, `--name ` and `set name `."""
    if not re.search(_MAY_NAME_A_VALUE, text):  # most prose, which is not read word by word
        return
    done = 0
    used_as_code = set(re.findall(_USED_AS_CODE, text))
    for found in re.finditer(_NAMED, text):
        name, sign = found["name"], found["sign"] or ""
        before = text[max(0, found.start() - 12) : found.start()]
        if found.start() < done or not (sign or name[0] == "-" or before[-4:-1] == "set"):
            continue
        is_variable = sign == "=" and name.isidentifier() and name != "KILLGATE_HOME"
        is_custom_header = name[:2] in ("X-", "x-") and ":" in sign
        always = every_variable and (is_variable or is_custom_header)
        secrecy = "sure" if always else secrecy_of(name)
        if secrecy == "no":
            continue
        at = found.end() + len(found["gap"] or "")
        if text.startswith("$(echo ", at):
            at += len("$(echo ")
        whole_word = sign == "=" and _is_one_word(name, before, every_variable)
        start, end = _value_at(text, at, whole_word=whole_word)
        value, is_bare = text[start:end], start == at
        if not is_bare and re.match(r", | ?[+%] |\)", value):  # that quote closed a string
            continue
        if value.count("=") > 20:  # or each of those names would have the rest read again
            done = end
        if before[-1:] in ("?", "&") and re.fullmatch(r"(?=.*\d)(?=.*[a-zA-Z])\w{6,}", value):
            secrecy = "sure"  # `?key=` in an address is seldom anything else
        if not always and (
            not _may_be_secret(value, secrecy)
            or (name in used_as_code and not is_random(value))
            or (is_bare and not _is_literal(name, sign, value, before, text[end : end + 1]))
        ):
            continue
        if is_bare and not re.search(r"[\[{]", value):
            end = start + len(value.rstrip("}]"))
        for span in _parts(text, start, end):
            done = max(done, span[1])
            yield span


def _is_one_word(name: str, before: str, every_variable: bool) -> bool:
    """Whether a quoted `name=a b` is one setting, and not a script that goes on to run `b`."""
    if not before.endswith(("'", '"', "\0")):
        return False
    if every_variable:
        return not re.search(r"c[ \0]?['\"]?$", before[:-1])
    return name[0] == "-" or bool(re.search(r"""(?:env|-e|export)[ \0]["']?$""", before))


def _is_literal(name: str, sign: str, value: str, before: str, after: str) -> bool:
    """Whether a value with no quotes is the secret itself, and not code or prose about one."""
    if value[:1] in ("[", "{", "-") or after == "(" or re.match(r"[A-Za-z_][\w.]*\[", value):
        return False
    if not sign:
        is_prose = before.endswith(("set ", "the ", "`"))
        return not (is_prose and value.isalpha() and "_" not in name)
    if sign == ":":  # with no space, it is a header or else part of an identifier
        return "-" in name and name[0] != "-" and not before.endswith(("/", ":"))
    if sign == "=" and (name.isupper() or name[0] == "-" or before[-1:] in ("?", "&", ";")):
        return True
    if name == "PASS":  # a test's report
        return False
    if not re.fullmatch(r"[A-Za-z_][A-Za-z_.]*:?|\d{1,3}|[a-z_]+\d(?:\.\w+)+", value):
        return sign == "=" or after != " " or bool(re.search(r"\d", value))
    # What is left is a plain word, which in code is a variable.
    if "." in value or name.lower().endswith(value.lower().strip("_")) or after in (",", ")"):
        return False
    if sign == "=":
        return True
    starts_line = re.search(r"(?:^|\n|\\n|  |\d[→\t]|- |-H ?['\"]?|\0)$", before)
    is_setting = ":" in sign or ("_" not in value and "pass" in name.lower() and "." not in name)
    return bool(starts_line) and is_setting and after in ("", "\n", "\r", "\0", "'", '"', "\\")


def _in_headers(text: str) -> Iterator[Span]:
    sign = r"""\\*+["']?\]?[ \t]*+[:=][ \t]*+\\*+["']?"""
    scheme = r"(?:basic|bearer|token|bot|apikey|api-key|key|oauth|ssws|negotiate)"
    token = r"([\w+/=.~:|%-]++)"
    for found in re.finditer(rf"(?i)authorization{sign}({scheme} +)?+{token}(?![(\[])", text):
        if found[1] or re.search(r"\d", found[2]):
            yield from _parts(text, *found.span(2))
    for found in re.finditer(r"[Bb]earer ([A-Za-z0-9_+/=.~-]{16,})", text):
        if not re.fullmatch(r"[a-z/.-]{1,15}(?:[/.-][a-z]{1,15})+\.?", found[1]):
            yield found.span(1)
    pair = r"""[\w.-]++=([^\s\0;&|<>()"'`\\]*+)"""
    header = rf"(?i)(?:cookie{sign}|--cookie{_GAP}[\"']?)((?:{pair}(?:; ?)?)++)"
    for found in re.finditer(header, text):
        for cookie in re.compile(pair).finditer(text, *found.span(1)):
            if not re.match(r"(?i)(?:domain|path|expires|max-age|samesite)=", cookie[0]):
                yield from _parts(text, *cookie.span(1))


def _in_urls(text: str) -> Iterator[Span]:
    # A password may hold `@`, but is never taken to run on past what could be the real host.
    password = (
        r"""://[^\s\0/:"'\[]{0,256}+:"""
        r"(?!\d{1,5}(?:[/?#,;…]|\$\{?[A-Z]))"  # a port
        r"""((?:(?!://)[^\s\0@"…]){1,512}+"""
        r"""(?:@[\w.-]{1,64}+[$!%*^(+=][^\s\0@"]{0,64}+(?=@)"""
        r"""|@[^\s\0@/?#;&|,"'\\]{0,64}+(?=@)){0,8})[@…]"""
    )
    for found in re.finditer(password, text):
        yield from _parts(text, *found.span(1), ends_a_word=False)
    for found in re.finditer(r"://([\w%-]{8,512}+)(?::|:x-oauth-basic)?@", text):
        if is_random(found[1]) or re.fullmatch(r"(?=.*\d).{12,}|[A-Za-z]{20,}", found[1]):
            yield found.span(1)
    # Webhooks, bots and ping services keep the secret in the path.
    telling = (
        r"(?i)hook|/bot\d|ping\.|/ping/|/cron/|/push/|heartbeat|/trigger/|/with/key/|ntfy"
        r"|^(?:slack|discord|tgram|pover|pbul|gotifys?|msteams):"
    )
    segment, token = r"(?:bot(?=\d))?([\w:-]{16,})", r"\d+:.+|[\da-f-]{32,}|[^\W_]{20,}"
    for url in re.finditer(r"(?<![a-z])[a-z]{2,12}+://(?=([\w.:@-]*+))([\w.:@%/+~-]++)", text):
        if re.search(telling, url[0]) and not re.search(r"github|gitlab", url[1]):
            start = url.end(1) if "." in url[1] or url[0].startswith("http") else url.start(1)
            for part in re.compile(segment).finditer(text, start, url.end()):
                if is_random(part[1]) or re.fullmatch(token, part[1]):
                    yield part.span(1)


def _private_keys(text: str) -> Iterator[Span]:
    """Only lines of base64 are taken, so that the markers cannot be put round a command."""
    line_number = r"(?<=\s)\d{1,6}[→\t]"  # as a coding agent shows a file
    header = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}"
    gap = rf"""(?:[\s"',\0]|\\++[nr]|{line_number}|{header})*+"""
    line = re.compile(rf"{gap}([A-Za-z0-9+/=]++)")
    for begin in re.finditer(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----", text):
        lines: list[Span] = []
        while found := line.match(text, lines[-1][1] if lines else begin.end()):
            is_key = len(found[1]) >= 16 or re.search(r"[a-z][A-Z]|=$", found[1])
            is_last = lines and len(found[1]) % 4 == 0 and re.search(r"\d", found[1])
            if not (is_key or is_last) or is_path(found[1]):
                break
            lines.append(found.span(1))
        for index, (start, end) in enumerate(lines):
            after = lines[index + 1][0] if index + 1 < len(lines) else end
            yield start, after if re.fullmatch(r"(?:\s|\\+[nr])*", text[end:after]) else end


def _aws_secret_keys(text: str) -> Iterator[Span]:
    """They have no prefix, so they are told only in a text that speaks of AWS."""
    for found in re.finditer(r"(?<![\w/+.-])[A-Za-z0-9/+]{40}(?![\w/+=.-])", text):
        capitals, small = (len(re.findall(kind, found[0])) for kind in ("[A-Z]", "[a-z]"))
        if capitals >= 8 and small >= 8:
            yield found.span()
