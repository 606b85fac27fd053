"""Remember how a skipped run was started, so that the operator can start it later.

No secret is stored for this. Of the environment, only a few harmless values are kept, and of the
other variables only the names: whoever starts the run again must supply those.
"""

import json
import os
import re
from contextlib import suppress
from typing import NamedTuple

from killgate.core import files
from killgate.core.home import Home
from killgate.lever import runs, secrets

_KEPT = r"PATH|HOME|SHELL|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|XDG_\w+"
# What a scheduler, a shell or killgate sets for its own use, and a job can do without.
_NEEDLESS = (
    r"_|PWD|OLDPWD|SHLVL|TERM|MAIL(TO|FROM)?|CRON_TZ|RANDOM_DELAY|KILLGATE_\w+|INVOCATION_ID"
    r"|JOURNAL_STREAM|MANAGERPID\w*|SYSTEMD_\w+|MEMORY_PRESSURE_\w+|TRIGGER_\w+|XPC_\w+|__CF\w+"
)


class Skip(NamedTuple):
    """A routine's last skipped run."""

    name: str
    argv: list[str] | None  # None stands for the policy's command
    scope: str | None
    folder: str
    environment: dict[str, str]
    needs: list[str]  # the names of its other variables
    had_secret: bool = False  # in its command, which was therefore not kept


def remember(home: Home, name: str, argv: list[str] | None, scope: str | None) -> None:
    """Note the run that this process is skipping. It never raises."""
    had_secret = argv is not None and secrets.masker(home).words(argv) != argv
    kept = {key: value for key, value in os.environ.items() if re.fullmatch(_KEPT, key)}
    needs = [key for key in os.environ if key not in kept and not re.fullmatch(_NEEDLESS, key)]
    with suppress(OSError):
        skip = Skip(
            name=name,
            argv=None if had_secret else argv,
            scope=scope,
            folder=os.getcwd(),
            environment=kept,
            needs=sorted(needs),
            had_secret=had_secret,
        )
        content = json.dumps(skip._asdict()).encode()
        files.replace(runs.new_file(home, name, "skipped"), content, durable=False)


def forget(home: Home, name: str) -> bool:
    """Drop a routine's skipped run. If several processes try at once, only one gets True."""
    try:
        runs.file_of(home, name, "skipped").unlink()
    except OSError:
        return False
    return True


def waiting(home: Home) -> dict[str, Skip]:
    """Return, by name, the routines that were skipped and have not run since."""
    skips = {}
    for path in sorted((home.path / runs.FOLDER).glob("*.skipped")):
        with suppress(OSError, ValueError, TypeError):
            skip = Skip(**json.loads(path.read_bytes()))
            skips[skip.name] = skip
    return skips
