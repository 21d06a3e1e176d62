import os
import re
from functools import cache
from pathlib import Path

import pytest

from heedful import audit
from heedful.cli import main

from support import require
from support.model_server import ModelServer

CORPUS = Path(os.environ.get("HEEDFUL_CORPUS") or Path(__file__).parents[2] / "shared" / "corpus")


def pytest_ignore_collect(collection_path, config):
    """A file of integration tests may import what the default group does not install."""
    is_left_out = config.option.markexpr == "not integration" and collection_path.match("test_*.py")
    return (is_left_out and _is_of_integration(collection_path)) or None


@cache
def _is_of_integration(path):
    return bool(re.search(rb"\npytestmark = \[?\s*pytest.mark.integration", path.read_bytes()))


def pytest_itemcollected(item):
    """What the quick tier leaves out is always in the other, whatever else marks its file."""
    if _is_of_integration(item.path) or {"corpus", "postgres", "dask"} & {*item.fixturenames}:
        item.add_marker("integration")


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real runs is absent; set HEEDFUL_CORPUS to its folder")
    return CORPUS


@pytest.fixture(scope="session")
def audit_of(corpus, tmp_path_factory):
    """The plain audit of a part of the corpus, made once. A test must not change its folder."""

    @cache
    def audited(pattern):
        return audit(*sorted(corpus.glob(pattern)), out=tmp_path_factory.mktemp("audit"))

    return audited


@pytest.fixture(autouse=True)
def _own_folder_and_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEEDFUL_STATE", str(tmp_path / "state"))
    monkeypatch.delenv("HEEDFUL_MASK_KEY", raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_check_crashes(monkeypatch, request):
    """The product survives one, which would hide it from the tests."""

    def crashed(check, error, episode):
        raise error

    if "survives_crashes" not in request.fixturenames:
        monkeypatch.setattr("heedful.checks.unchecked.crashed", crashed)


@pytest.fixture
def survives_crashes():
    pass


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def heedful(capsys):
    def run(*arguments, status=0):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr("heedful.models.client.FIRST_WAIT", 0.002)
    monkeypatch.setattr("heedful.models.client.LONGEST_WAIT", 0.01)


@pytest.fixture(scope="session")
def postgres():
    from support.postgres import Postgres, programs

    require(programs(), "PostgreSQL's server is not installed")
    running = Postgres()
    yield running
    running.close()


@pytest.fixture(params=["folder", pytest.param("postgresql", marks=pytest.mark.integration)])
def record(request):
    """Each kind of store, empty."""
    if request.param == "folder":
        return "calls"
    return request.getfixturevalue("postgres").new_database()
