"""Read keys from the environment or secrets.env, and keep them from the programs we start.

The file's values are never put into the environment.
"""

import json
import os

from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import Masker
from killgate.lever.secrets_file import Secrets as Secrets
from killgate.lever.secrets_file import masker_for


def masker(home: Home) -> Masker:
    """Return a masker without using the ledger. It leaves out any secrets that it cannot read."""
    return masker_for(home.path)


def child_environment(home: Home, scope: str | None) -> dict[str, str]:
    """Return the environment for a program that killgate starts.

    It marks the program as governed, and leaves out the operator's credentials.
    """
    withheld = _operators_variables(home)
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    mark = governed_env.mark_for(home.path, scope)
    return environment | {governed_env.MARK: mark, "KILLGATE_HOME": str(home.path)}


def _operators_variables(home: Home) -> tuple[str, ...]:
    """Name the operator's token, and a shared ledger's URL if it overrides that in secrets.env."""
    try:
        url_env = json.loads(home.membership.read_bytes())["url_env"]
        if url_env in os.environ and Secrets(home.secrets).is_stored(url_env):
            return governed_env.TOKEN, url_env
    except (OSError, ValueError, KeyError, KillgateError):
        pass
    return (governed_env.TOKEN,)
