"""Which of killgate's commands are the operator's, as their words spell them."""

import os

_ALWAYS = ("resume", "approve", "deny", "extend", "apply", "alive", "recover", "token")
_WITH_ONE_OF = {
    "adopt": ("--write", "--undo"),
    "audit": ("--forget",),
    "directive": ("remove",),
    "hook": ("--install",),
    "hosts": ("move", "forget"),
    "init": ("apply", "--grants=apply"),
    "watch": ("--stop",),
}


def deed(arguments: list[str]) -> str:
    """Such as `resume` or `adopt --write`. Empty if anyone may run killgate with these."""
    name, *_ = operands(arguments) or [""]
    if name in _ALWAYS:
        return name
    return next((f"{name} {word}" for word in _WITH_ONE_OF.get(name, ()) if word in arguments), "")


def operands(arguments: list[str]) -> list[str]:
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for last, word in pairs if word[:1] != "-" and last not in ("--home", "--scope")]


def is_killgate(word: str) -> bool:
    """Also with a version, as `uvx` and `pipx run` take it."""
    return os.path.basename(word).replace("==", "@").partition("@")[0] == "killgate"
