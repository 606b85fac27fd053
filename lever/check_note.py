"""List the shell script that has just run `killgate check` as a job with no wrapper.

This is `unwrapped.enter` for the quickest command, so it imports nothing that Python has not
loaded already.
"""

import os

_SHELLS = (b"sh", b"ash", b"dash", b"bash", b"ksh", b"zsh")


def note_script(home: str, scopes: list[str]) -> None:
    """Do nothing unless our parent is a shell that runs a script. Only Linux shows that."""
    parent = os.getppid()
    try:
        with open(f"/proc/{parent}/cmdline", "rb", buffering=0) as file:
            program, *arguments = file.read().split(b"\0")
        has_script = any(word and not word.startswith(b"-") for word in arguments)
        if os.path.basename(program) not in _SHELLS or not has_script or _is_at_a_prompt(parent):
            return
        namespace = os.stat("/proc/self/ns/pid").st_ino
        listed = ",".join(f'"{scope}"' for scope in scopes)  # a scope has no quote in it
        os.makedirs(f"{home}/checked", 0o700, exist_ok=True)
        with open(f"{home}/checked/{parent}", "wb") as file:
            file.write(f'{{"name":"","scopes":[{listed}],"namespace":{namespace}}}'.encode())
    except OSError:  # the job does not depend on being listed
        pass


def _is_at_a_prompt(shell: int) -> bool:
    """An interactive shell gives each command a process group of its own."""
    return os.getpgid(shell) != os.getpgrp()
