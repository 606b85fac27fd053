"""Hide what may be secret in a job's command. It errs towards hiding."""

import re
import shlex
from functools import lru_cache

from killgate.audit.model import UNKNOWN, Job
from killgate.core.masking import MASK, Masker

_SHOWN = 4000  # of one command; masking is not linear on every input
_TELLING = r"(?:pass|pwd|secret|token|key|auth|cred|cookie|bearer|dsn|webhook|signature)"
_TELLS = re.compile(_TELLING, re.I)
_NAME = rf"[\w.-]{{0,40}}{_TELLING}[\w.-]{{0,40}}"
# One shell word, also as it looks inside one more layer of quotes.
_WORD = (
    r"""(?:'"'"'.*?'"'"'|'\\''.*?'\\''|\\".*?\\"|\$\([^)]*\)|`[^`]*`|(?<![\w.])'[^']*'"""
    r"""|(?<![\w.])"(?:\\.|[^"\\])*"|\\.|[^\s;&|'"]|['"](?=\w))+"""
)
_SCRIPT = re.compile(r"""(?<=c )'((?:'"'"'|'\\''|[^'])*+)'(?![^\s;&|)%])""")
_NOT_HARMLESS = r"(?!KILLGATE_HOME=)"
_RULES = [
    re.compile(rule)
    for rule in (
        # A quoted NAME=value with blanks in it, unless the quotes hold a whole script.
        rf"""((?<!\S)'{_NOT_HARMLESS}\w+=)[^']+""",
        rf"""((?<!c )(?<!\S)"{_NOT_HARMLESS}\w+=)(?:\\.|[^"\\])+""",
        rf"""(?i)((?<!\S)['"]--?{_NAME}=)[^'"]+""",
        rf"((?<![\w./$-]){_NOT_HARMLESS}[A-Za-z_]\w*=){_WORD}",
        rf"(?i)((?<![\w-])--?{_NAME}(?:=|\s+(?!-))){_WORD}",
        rf"(?i)(\.{_NAME}=){_WORD}",
        rf"""(?i)((?<![\w/.-]){_NAME}\\?["']?:\s*(?!//)\\?["']?)[^'"\\]+""",
        rf"(?i)(\bbearer\s+|\bpass:){_WORD}",
        rf"""((?<!\S)(?:-[a-zA-Z]*[uU]|--user|--proxy-user)[\s=]*(?=\S*[:%]|['"])){_WORD}""",
        rf"(\b(?:mysql|mariadb|7z)[^;&|]*?\s['\"]?-p){_WORD}",
        rf"(\b(?:sshpass|mongo\w*|login)\b[^;&|]*?\s-p\s*){_WORD}",
        rf"(\bredis-cli\b[^;&|]*?\s-a\s*|\bldap\w+[^;&|]*?\s-w\s*){_WORD}",
        rf"(\b(?:zip|unzip|sqlcmd|ipmitool|mosquitto_\w+)\b[^;&|]*?\s-P\s*){_WORD}",
        rf"(\b(?:echo|printf)\s+){_WORD}(?=\s*\|[^|]*(?:stdin|sudo -S|passphrase|kinit))",
        rf"(\blftp\b[^;&|]*?\s-u\s*[\w.@-]+,|\bopenssl\b[^;&|]*?\s-[kK]\s+){_WORD}",
        rf"(?i)(\bset\s+{_NAME}\s+|\b(?:sqlplus|expdp|impdp|rman)\b[^;&|/]*\s\w+/){_WORD}",
        r"""(\b(?:curl|wget)\b[^;&|]*?\s(?:-H|--header)[\s=]*['"][Xx]-[\w-]+:\s*)[^'"]+""",
        r"(://[^\s/:@]*:)[^\s@]+(?:@[^\s@/]+)*(?=@)",
        r"(://)[\w-]{16,}(?=@)",
        # Webhooks and ping services keep the secret in the path.
        r"""(://[^\s/'"]+/(?:[^\s/'"]*/)*?)(?=[\w:-]*\d|[A-Za-z]{20})[\w:-]{20,}[^\s'"]*""",
    )
]


def hidden(text: str, job: Job) -> str:
    variables = job.environment.items()
    known = [value for name, value in variables if _TELLS.search(name) and value[:1] != "/"]
    if len(text) > _SHOWN:  # cut before any quote, which might have opened a secret
        text = re.split("['\"]", text[:_SHOWN])[0].rpartition(" ")[0] + " …"
    return Masker(known)(_masked(text.replace(UNKNOWN, "…")))


def hidden_words(argv: list[str], job: Job) -> list[str]:
    """The same number of words, so that a list of arguments keeps its shape."""
    shown = hidden(shlex.join(argv), job)
    try:
        words = shlex.split(shown)
    except ValueError:
        words = []
    return words if len(words) == len(argv) else [hidden(argv[0], job), *[MASK] * (len(argv) - 1)]


def _after_its_lead(found: re.Match[str]) -> str:
    return found[1] + MASK


@lru_cache(maxsize=256)  # many jobs share a program, and so a name and a reason
def _masked(text: str) -> str:
    """The script of an `sh -c` is set aside and masked without its quotes, however deep."""
    scripts: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        inner = _masked(found[1].replace("'\"'\"'", "'").replace("'\\''", "'"))
        scripts.append("'" + inner.replace("'", "'\"'\"'") + "'")
        return f"{UNKNOWN}{len(scripts) - 1}{UNKNOWN}"

    text = _SCRIPT.sub(set_aside, text)
    for rule in _RULES:
        text = rule.sub(_after_its_lead, text)
    return re.sub(rf"{UNKNOWN}(\d+){UNKNOWN}", lambda found: scripts[int(found[1])], text)
