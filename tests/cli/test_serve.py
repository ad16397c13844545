# ruff: noqa: F811
import json
import socket
import subprocess
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

from conceptviews import BadInput, Client
from conceptviews_shared.storage.folder import FolderStore
from tests.support.commands import conceptviews, start
from tests.support.gateway import start_gateway  # noqa: F401


@contextmanager
def serving(port=0):
    with start("serve", "--port", port, stderr=subprocess.PIPE) as server:
        try:
            yield server, next(line for line in server.stderr if " is at " in line).split()[-1]
        finally:
            server.kill()


def test_a_job_outlives_a_killed_server_and_gives_the_local_files(tmp_path, monkeypatch):
    table = np.random.default_rng(0).random((9, 6)) < 0.5
    rows = [",a,b,c,d,e,f", *(f"g{n}," + ",".join(map(str, r * 1)) for n, r in enumerate(table))]
    (context := tmp_path / "context.csv").write_text("\n".join(rows))
    local = conceptviews("lattice", context, "--json")

    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "server"))
    with serving() as (_, url):
        assert url.startswith("http://127.0.0.1:")
        job_id = (client := Client(url)).submit({"kind": "lattice", "context": context})
    with serving(url.rpartition(":")[2]) as (server, url):
        assert client.wait(job_id)["concepts"] == json.loads(local.stdout)["concepts"]
        assert conceptviews("lattice", context, "--json", "--server", url).stdout == local.stdout
        assert len(list(Client(url).jobs())) == 2
        server.terminate()
        assert server.wait() == 0
        assert f"job={job_id} succeeded" in server.stderr.read()


def test_serve_makes_a_token_that_only_its_link_and_its_users_client_have(
    tmp_path, monkeypatch, empty_home
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with serving() as (server, url), httpx.Client(base_url=url) as browser:
        assert browser.get("/v1/jobs").status_code == 401
        browser.get(next(server.stderr).split()[-1])
        assert browser.get("/v1/jobs").status_code == 200
        (file,) = (tmp_path / "state").rglob("*.token")
        assert file.stat().st_mode & 0o077 == 0
        assert list(Client(url.replace("127.0.0.1", "localhost")).jobs()) == []
        server.terminate()
        assert (server.wait(), file.exists()) == (0, False)


def test_a_servers_token_goes_to_no_other_port_and_to_no_proxy(start_gateway, monkeypatch):
    own = start_gateway()
    other = start_gateway(api_token=own.token)
    with pytest.raises(BadInput, match="set CONCEPTVIEWS_API_TOKEN"):
        list(Client(other.url).jobs())
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    assert list(Client(own.url).jobs()) == []


def test_serve_listens_beyond_loopback_only_with_a_token(monkeypatch):
    monkeypatch.setenv("CONCEPTVIEWS_API_TOKEN", " ")
    refused = conceptviews("serve", "--host", "0.0.0.0", "--port", 0)
    assert (refused.exit_code, "set CONCEPTVIEWS_API_TOKEN" in refused.stderr) == (2, True)


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = conceptviews("serve", "--port", port := taken.getsockname()[1])
    assert (refused.exit_code, f"port {port}: Address already" in refused.stderr) == (2, True)


def test_gc_says_what_it_frees(empty_home):
    FolderStore(empty_home).put_bytes(bytes(2000))
    assert conceptviews("gc").stdout == "Freed 0 bytes in 0 files.\n"
    dry = conceptviews("gc", "--grace-days", 0, "--dry-run")
    assert dry.stdout == "Would free 2.0 kB in 1 file.\n"
    assert conceptviews("gc", "--grace-days", 0).stdout == "Freed 2.0 kB in 1 file.\n"
