import pytest

from support.watching import INBOX, NO_DISCOVERY, Receiver, Watched


@pytest.fixture
def watched(make_world):
    """Call it with a config. Unless that has a [notify] table, notices go to a file."""

    def make(config=""):
        notify = "" if "[notify]" in config else INBOX
        return Watched(make_world(config + notify + NO_DISCOVERY * ("[audit]" not in config)))

    return make


@pytest.fixture
def make_receiver():
    receivers = []

    def make():
        receivers.append(Receiver())
        return receivers[-1]

    yield make
    for receiver in receivers:
        receiver.close()


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()
