import pytest

from killgate.core.home import Home

from support.jobs import Jobs


@pytest.fixture
def jobs(kg):
    started = Jobs(kg)
    yield started
    started.end()


@pytest.fixture
def home(kg):
    return Home.find(kg.home)
