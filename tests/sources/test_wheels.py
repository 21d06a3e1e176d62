"""Fetching, against a package index on loopback."""

import hashlib
import io
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from heedful.cli import main
from heedful.errors import HeedfulError
from heedful.sources.repository_files import PinnedRepository, RepositoryFile
from heedful.sources.wheels import Wheel

TASKS = b"[\n]\n"


def zipped(data="x" * 2_000_000):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.txt", data)
        archive.writestr("some/copy/tasks.json", TASKS)
        archive.writestr("some_data-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        metadata = "Metadata-Version: 2.1\nName: some-data\nVersion: 1.0\n"
        # Neither matters for an archive that is never installed.
        metadata += "Requires-Python: <3\nRequires-Dist: absent\n"
        archive.writestr("some_data-1.0.dist-info/METADATA", metadata)
    return buffer.getvalue()


CONTENT = zipped()
WHEEL = Wheel("some-data", "1.0", hashlib.sha256(CONTENT).hexdigest())


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        link = f"../../files/{WHEEL.filename}"
        kind = "text/html"
        if self.path.startswith("/files/"):
            self.server.before_file()
            body = self.server.content
        elif self.path == "/mirror/data/tasks.json":
            body = self.server.content
        elif self.path == "/json/some-data/":
            file = {"filename": WHEEL.filename, "url": link, "hashes": {}}
            body = json.dumps({"files": [file]}).encode()
            kind = "application/vnd.pypi.simple.v1+json"
        elif self.path == "/simple/some-data/":
            body = f'<a href="other.whl">o</a><a href="{link}">w</a>'.encode()
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def _no_machine_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_")) or name.upper().endswith(("_PROXY", "_BUNDLE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("HEEDFUL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HEEDFUL_TAU2_CHECKOUT", "no-checkout")  # or else GitHub would be asked


@pytest.fixture
def start_index():
    with ExitStack() as stack:

        def start(content=CONTENT, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Index))
            server.content, server.seen, server.before_file = content, [], lambda: None
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def dead_index(monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "PIP_INDEX_URL", f"http://127.0.0.1:{unanswered.getsockname()[1]}/simple"
        )
        yield


def cached_files():
    return sorted(path.name for path in Path("cache").glob("*"))


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"])
@pytest.mark.parametrize("flavour", ["simple", "json"])
def test_it_downloads_once(start_index, monkeypatch, variable, flavour):
    index = start_index()
    monkeypatch.setenv(variable, f"{index.url}/{flavour}")
    assert WHEEL.open().namelist() == WHEEL.open().namelist()
    assert (len(index.seen), cached_files()) == (2, [WHEEL.filename])


@pytest.mark.usefixtures("dead_index")
def test_offline_with_an_empty_cache(capsys):
    assert main(["fetch"]) == 2
    message = capsys.readouterr().err
    assert "bfcl-eval 2026.3.23 is not in the cache" in message
    assert "heedful fetch" in message
    assert cached_files() == []


def test_a_wrong_hash_is_named_and_never_cached(start_index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{start_index(zipped('other')).url}/simple")
    with pytest.raises(HeedfulError, match="wrong SHA-256"):
        WHEEL.open()
    assert cached_files() == []


def test_an_extra_index_is_tried(start_index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{start_index().url}/nothing")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{start_index().url}/simple")
    assert "data.txt" in WHEEL.open().namelist()


def test_a_damaged_cache_heals(start_index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{start_index().url}/simple")
    WHEEL.open()
    WHEEL.path.write_bytes(CONTENT[:1000])
    assert "data.txt" in WHEEL.open().namelist()
    assert WHEEL.path.read_bytes() == CONTENT


def test_processes_that_fill_the_cache_at_once(start_index, monkeypatch):
    index = start_index()
    all_asked = threading.Barrier(4)
    index.before_file = lambda: all_asked.wait(60)
    monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
    code = f"from heedful.sources.wheels import Wheel; {WHEEL!r}.open().read('data.txt')"
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert (cached_files(), WHEEL.path.read_bytes()) == ([WHEEL.filename], CONTENT)


def test_a_cache_that_cannot_be_written(start_index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{start_index().url}/simple")
    Path("cache").write_text("a file in the way")
    with pytest.raises(HeedfulError, match="HEEDFUL_CACHE"):
        WHEEL.open()


def test_a_password_is_sent_and_never_shown(start_index, monkeypatch):
    index = start_index()
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:hunter2@") + "/nothing")
    with pytest.raises(HeedfulError, match="No matching distribution") as error:
        WHEEL.open()
    assert "hunter2" not in str(error.value)
    assert index.seen[0][1] == "Basic bWU6aHVudGVyMg=="


@pytest.mark.integration
def test_a_private_authority_is_trusted_only_when_configured(start_index, monkeypatch):
    import trustme

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    monkeypatch.setenv("PIP_INDEX_URL", f"{start_index(tls=tls).url}/simple")
    with pytest.raises(HeedfulError, match="CERTIFICATE_VERIFY_FAILED"):
        WHEEL.open()
    authority.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("PIP_CERT", "authority.pem")
    assert "data.txt" in WHEEL.open().namelist()


def test_a_folder_of_wheels_with_no_index(monkeypatch):
    Path("my wheels").mkdir()
    Path("my wheels", WHEEL.filename).write_bytes(CONTENT)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", Path("my wheels").absolute().as_uri())
    assert "data.txt" in WHEEL.open().namelist()


def test_configuration_files_are_read_and_the_environment_wins(start_index, monkeypatch):
    indexes = pip, uv, variable = start_index(), start_index(), start_index()

    def requests():
        WHEEL.open()
        WHEEL.path.unlink()
        return [len(each.seen) for each in indexes]

    Path("pip.conf").write_text(f"[global]\nindex-url = {pip.url}/simple\nextra-index-url =\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    assert requests() == [2, 0, 0]
    Path("uv.toml").write_text(f'[[index]]\nurl = "{uv.url}/simple"\ndefault = true\n')
    assert requests() == [2, 2, 0]
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"corp={variable.url}/simple")
    assert requests() == [2, 2, 2]


REPOSITORY = PinnedRepository("some/repository", "0" * 40, "data", "HEEDFUL_TAU2_CHECKOUT")
FILE = RepositoryFile(
    "some tasks", "1", hashlib.sha256(TASKS).hexdigest(), REPOSITORY, "tasks.json", (WHEEL,)
)


class TestARepositorysFile:
    def test_the_wheel_comes_first(self, start_index, monkeypatch):
        index, mirror = start_index(), start_index(TASKS)
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        monkeypatch.setenv(REPOSITORY.variable, f"{mirror.url}/mirror")
        assert FILE.read() == FILE.read() == TASKS
        assert (len(index.seen), mirror.seen, cached_files()) == (2, [], [FILE.filename])

    @pytest.mark.parametrize("index", ["gone", "simple"])
    def test_upstream_stands_in_for_a_wheel_that_is_gone_or_changed(
        self, start_index, monkeypatch, index
    ):
        monkeypatch.setenv("PIP_INDEX_URL", f"{start_index(zipped('other')).url}/{index}")
        monkeypatch.setenv(REPOSITORY.variable, f"{start_index(TASKS).url}/mirror/")
        assert FILE.stored().read_bytes() == TASKS

    def test_every_place_that_failed_is_named(self, start_index, monkeypatch):
        server = start_index(b"[1]")
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/gone")
        monkeypatch.setenv(REPOSITORY.variable, f"{server.url}/mirror")
        with pytest.raises(
            HeedfulError, match=r"(?s)some-data: .*CHECKOUT: wrong SHA-256.*set HEED"
        ):
            FILE.read()
        assert cached_files() == []

    @pytest.mark.parametrize("content", [TASKS, TASKS.replace(b"\n", b"\r\n")])
    def test_a_checkout_needs_no_network(self, start_index, monkeypatch, content):
        index = start_index()
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        monkeypatch.setenv(REPOSITORY.variable, "checkout")
        Path("checkout/data").mkdir(parents=True)
        Path("checkout/data/tasks.json").write_bytes(content)
        assert (FILE.read(), index.seen) == (TASKS, [])

    def test_a_cache_that_holds_only_the_wheel_still_serves(self):
        WHEEL.keep(CONTENT)
        assert (FILE.read(), FILE.stored()) == (TASKS, WHEEL.path)
