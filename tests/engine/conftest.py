import pytest


@pytest.fixture
def store(either_store):
    """The rules exist once, so they are tested on both back ends."""
    return either_store
