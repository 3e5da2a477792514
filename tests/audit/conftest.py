import pytest

from tests.support.audit import Scratch


@pytest.fixture
def sqlite(tmp_path):
    scratch = Scratch(tmp_path / "audit.db")
    yield scratch
    scratch.store.close()


@pytest.fixture(params=["sqlite", "postgres"])
def scratch(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    made = Scratch(tmp_path / "audit.db" if is_sqlite else request.getfixturevalue("postgres").new_database())
    yield made
    made.store.close()
