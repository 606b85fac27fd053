import pytest

from support.council import external_seats
from support.models import ModelServer


@pytest.fixture
def serve():
    servers = []

    def start(*answers):
        servers.append(ModelServer(*answers))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def five(bare):
    """The command line, with five external seats."""
    return bare.init(external_seats())
