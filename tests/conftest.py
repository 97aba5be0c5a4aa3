from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tests.rig import Pool, Rig


@pytest.fixture(autouse=True)
def outside_any_sandbox(monkeypatch: pytest.MonkeyPatch) -> None:
    """The tests may be run from a shell that acts on a sandbox."""
    monkeypatch.delenv("ZONEMESH_SANDBOX", raising=False)


@pytest.fixture(scope="session")
def pool(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Pool]:
    from tests.rig import Pool
    from zonemesh.sandbox.processes import temporary

    folder = tmp_path_factory.mktemp("pool").resolve()
    with temporary(folder):
        yield Pool(folder)


@pytest.fixture
def rig(pool: Pool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Rig]:
    from tests.rig import Rig

    with Rig(tmp_path.resolve() / "rig", pool, monkeypatch) as rig:
        yield rig


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "pool" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.live)
