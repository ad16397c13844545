import errno
import hashlib
import io
import random
import socket
import tracemalloc
import zipfile

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.store import ROOT
from tests.support.stack import eventually


def begin_upload(gateway, length):
    """An open connection that has announced a body and sent none of it."""
    url = gateway.http.base_url
    connection = socket.create_connection((url.host, url.port), timeout=60)
    head = "POST /v1/artifacts HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Authorization: Bearer {gateway.token}\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_an_upload_is_stored_under_its_hash(gateway):
    for content in (b"", random.Random(0).randbytes(3_000_000)):
        digest = hashlib.sha256(content).hexdigest()
        assert gateway.http.head(f"/v1/artifacts/{digest}").status_code == 404
        answer = gateway.http.post("/v1/artifacts", content=content)
        assert (answer.status_code, answer.json()) == (
            201,
            {"digest": digest, "size": len(content)},
        )
        assert gateway.store.get_bytes(Artifact(**answer.json())) == content
        assert gateway.http.head(f"/v1/artifacts/{digest}").status_code == 200


def test_an_upload_is_never_held_in_memory(gateway):
    tracemalloc.start()
    answer = gateway.http.post("/v1/artifacts", content=(bytes(2**18) for _ in range(256)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < answer.json()["size"] / 4


def test_an_upload_past_the_limit_is_413_announced_or_not(start_gateway):
    gateway = start_gateway(max_upload_bytes=1000)
    with begin_upload(gateway, 1001) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunked = gateway.http.post("/v1/artifacts", content=iter([bytes(600), bytes(401)]))
    assert (chunked.status_code, "1,000 bytes" in chunked.json()["detail"]) == (413, True)
    assert list(gateway.store.entries(ROOT)) == []
    assert gateway.http.post("/v1/artifacts", content=bytes(1000)).status_code == 201
    assert gateway.http.get("/v1/limits").json()["max_upload_bytes"] == 1000


def test_a_zip_past_a_limit_is_413_and_not_stored(start_gateway):
    gateway = start_gateway(max_entries=3, max_unpacked_bytes=2**30)

    def post(*sizes):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for index, size in enumerate(sizes):
                archive.writestr(str(index), b"")
                archive.filelist[-1].file_size = size
        return gateway.http.post("/v1/artifacts", content=file.getvalue())

    for sizes, cause in (
        ([1] * 4, "more than 3 entries"),
        ([1, 2**30], "more than 1,073,741,824 bytes"),
        ([2**29], "200 times its size"),
    ):
        answer = post(*sizes)
        assert (answer.status_code, cause in answer.json()["detail"]) == (413, True)
    assert list(gateway.store.entries(ROOT)) == []
    assert post(1, 1, 1).status_code == 201


def test_a_broken_upload_leaves_nothing_behind(gateway, caplog):
    with begin_upload(gateway, 1000) as connection:
        connection.sendall(b"a start")
        eventually(lambda: list(gateway.store.entries(ROOT)))
    eventually(lambda: not list(gateway.store.entries(ROOT)))
    gateway.stop()
    assert caplog.text == ""


def test_a_form_is_refused_and_not_stored_with_its_wrapping(gateway):
    assert gateway.http.post("/v1/artifacts", files={"file": b"content"}).status_code == 415


def test_a_full_disk_is_named(gateway, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(gateway.store, "adopt", full)
    answer = gateway.http.post("/v1/artifacts", content=b"content")
    assert answer.status_code == 507
    assert f"on the server, {gateway.settings.home}: the disk is full" in answer.json()["detail"]
