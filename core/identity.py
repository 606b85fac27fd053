"""Who is acting, and where."""

import os
import pwd


def user() -> str:
    """Return the name of the Unix user that this process runs as."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        return f"uid {os.getuid()}"


def host() -> str:
    """Return this machine's name."""
    return os.uname().nodename
