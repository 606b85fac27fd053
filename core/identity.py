"""Who is acting, and where."""

import os
import pwd


def user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        return f"uid {os.getuid()}"


def host() -> str:
    return os.uname().nodename
