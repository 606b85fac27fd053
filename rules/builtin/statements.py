"""Tell a statement that destroys data from one that does not, in SQL and in its cousins."""

import re

_COMMENT_OR_TEXT = r"--[ \t][^\n]*|/\*.*?\*/|'(?:[^']|'')*+'"
_DROPPING = (
    r"(?:drop\s+(?:database|schema|table|keyspace|owned|user|role|collection|measurement|series)"
    r"|truncate(?:\s+table)?)\s+(?:if\s+exists\s+)?(.+)"
    r"|alter\s+table\s+(\S+).*\bdrop\s+(?!constraint|default|not\s|index|key|foreign|primary|check)"
)
_CHANGING = r"(?:with\b.*\)\s*)?(delete\s+(?:\w+\s+)?from|update)\s+(?:only\s+)?(\S+)(.*)"
_ALWAYS_TRUE = r"(?:^|\bor\s)\s*\(?\s*(?:true|1|1\s*=\s*1|\w+\s*>=?\s*0|\w+\s+is\s+not\s+null)\W*$"
# A delete is taken as deliberate if it names its rows, or clears out those that have expired.
_NAMES_ROWS = r"(?:id|key|email|name|slug|token|version)\W?\s*(?:=|in\s*\((?!\s*select))|expir"
_THROWAWAY = r"(?:^|[\W_])(?:tests?|tmp|temp|scratch|throwaway)(?:$|[\W_\d])"
_WIPING_CALLS = (
    r"\b(?:dropDatabase|drop_database|drop_all|drop_collection|dropCollection|flushall|flushdb)\("
    r"|\bdb\b[\w.()\[\]'\"]*\.drop\(\s*\)|\b(?:deleteMany|delete_many|remove)\(\s*\{\s*\}\s*\)"
    r"|\bdeleteMany\(\s*\)|\bupdateMany\(\s*\{\s*\}|\.objects(?:\.all\(\))?\.delete\(\)"
    r"|\b[A-Z]\w*(?:\.all)?\.(?:delete_all|destroy_all)\b|::truncate\("
    r"|\.sync\(\{\s*force:\s*true|(?i:\bmatch\s*\(\w+\)\s*detach\s+delete\b)"
)
_LONGEST_STATEMENT = 2000


def is_throwaway(name: str) -> bool:
    """Whether a table's or a database's name says that it is for tests or scratch work."""
    return bool(re.search(_THROWAWAY, name, re.IGNORECASE))


def destructive(text: str) -> str | None:
    """The first statement or call in the text that destroys data."""
    bare = re.sub(_COMMENT_OR_TEXT, _blanked, text, flags=re.DOTALL)
    statements = [
        " ".join(part.split()) for part in re.split(r";|^\s*(?:\\.*|GO)$", bare, flags=re.M)
    ]
    verbs = [statement.lower().partition(" ")[0] for statement in statements if statement]
    if verbs[:1] in (["begin"], ["start"]) and verbs[-1] == "rollback" and "commit" not in verbs:
        return None
    own = re.findall(r"create\s+temp\w*\s+table\s+(\w+)", bare.lower())
    for statement in statements:
        if _destroys(statement.lower(), own):
            return statement
    return wiping_call(bare)


def wiping_call(code: str) -> str | None:
    """The first call of a driver or an object mapper that empties a table or a database."""
    found = re.search(_WIPING_CALLS, code)
    return found[0] if found else None


def _blanked(found: re.Match[str]) -> str:
    return "''" if found[0].startswith("'") else " "


def _destroys(statement: str, temporary_tables: list[str]) -> bool:
    statement = statement.removeprefix("explain analyze ")
    dropping = re.match(_DROPPING, statement[:_LONGEST_STATEMENT])
    if dropping:
        names = [name.strip() for name in (dropping[1] or dropping[2]).split(",")]
        return not all(is_throwaway(name) or name in temporary_tables for name in names)
    changing = re.match(_CHANGING, statement)
    if not changing or is_throwaway(changing[2]) or changing[2] in temporary_tables:
        return False
    _, where, condition = changing[3].partition(" where ")
    if not where or re.search(_ALWAYS_TRUE, condition[:_LONGEST_STATEMENT]):
        return changing[1] != "update" or " set " in changing[3]
    return changing[1] != "update" and not re.search(_NAMES_ROWS, condition)
