import json
import socket
import subprocess
from contextlib import contextmanager

import numpy as np

from conceptviews import Client
from conceptviews_shared.storage.folder import FolderStore
from tests.support.commands import conceptviews, start


@contextmanager
def serving():
    with start("serve", "--port", 0, stderr=subprocess.PIPE) as server:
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
        job_id = Client(url).submit({"kind": "lattice", "context": context})
    with serving() as (server, url):
        assert Client(url).wait(job_id)["concepts"] == json.loads(local.stdout)["concepts"]
        assert conceptviews("lattice", context, "--json", "--server", url).stdout == local.stdout
        assert len(list(Client(url).jobs())) == 2
        server.terminate()
        assert server.wait() == 0
        assert f"job={job_id} succeeded" in server.stderr.read()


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
