import pytest

from tests.servers.engine import Engine, clock_for


@pytest.fixture
def engine(monkeypatch):
    with Engine(clock_for(monkeypatch)) as engine:
        yield engine
