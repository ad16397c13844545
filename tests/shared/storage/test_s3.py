import json
import os
import random
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from minio import Minio

from conceptviews import wiring
from conceptviews_shared.errors import BadInput, Unavailable
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import artifact_key
from tests.support.stack import servers, settings_of  # noqa: F401

pytestmark = pytest.mark.xdist_group("stores")


@pytest.fixture
def settings(servers, tmp_path):  # noqa: F811
    return settings_of(servers, home=tmp_path, s3_bucket=uuid.uuid4().hex)


def test_a_download_resumes_after_a_restart_and_an_impatient_store_says_so(servers, settings):  # noqa: F811
    store, content = wiring.store(settings), random.Random(0).randbytes(64 * 2**20)
    minio = servers.members["minio"]
    with store.open(artifact_key(store.put_bytes(content))) as stream:
        start = stream.read(1000)
        minio.kill()
        try:
            with pytest.raises(Unavailable):
                wiring.store(settings, patient=False).touch("key")
        finally:
            minio.start()
        assert start + stream.read() == content


def test_a_bucket_that_was_removed_is_made_again(settings):
    store = wiring.store(settings)
    assert not store.touch("key")
    keys = {"access_key": "conceptviews", "secret_key": settings.s3_secret_key.get_secret_value()}
    client = Minio(endpoint=settings.s3_endpoint.removeprefix("http://"), secure=False, **keys)
    client.remove_bucket(settings.s3_bucket)
    with pytest.raises(Unavailable):
        store.write_bytes("key", b"content")
    store.write_bytes("key", b"content")
    assert store.read_bytes("key") == b"content"


def test_a_wrong_password_is_named_and_not_waited_out(servers):  # noqa: F811
    with pytest.raises(OSError, match=r"check .* CONCEPTVIEWS_S3_SECRET_KEY"):
        wiring.store(settings_of(servers, s3_secret_key="not-the-password")).touch("key")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"s3_endpoint": "localhost:9000"}, "S3_ENDPOINT"),
        ({"s3_endpoint": "http://localhost:port"}, "S3_ENDPOINT"),
        ({"s3_endpoint": "http://localhost:9000/bucket"}, "S3_ENDPOINT"),
        ({"s3_secret_key": None}, "S3_SECRET_KEY"),
        ({"s3_region": "eu central"}, "S3_REGION"),
        ({"s3_bucket": "My Bucket"}, "S3_BUCKET"),
    ],
)
def test_a_mistyped_setting_is_named(changes, named):
    good = {"s3_endpoint": "http://localhost:9000", "s3_access_key": "a", "s3_secret_key": "b"}
    with pytest.raises(BadInput, match=named):
        wiring.store(Settings(**good | changes))


class OtherCloud(BaseHTTPRequestHandler):
    """What R2, Google Cloud Storage and an AWS role do, and MinIO cannot be made to."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.command, self.headers))
        status, body = 200, b""
        if self.path == "/role":
            keys = {"AccessKeyId": "of-the-role", "SecretAccessKey": "s", "Token": "for-an-hour"}
            body = json.dumps(keys | {"Expiration": "2999-01-01T00:00:00Z"}).encode()
        elif self.command == "PUT" and [how for how, _ in self.server.asked].count("PUT") < 3:
            status = 429
        elif self.command == "DELETE":
            status, body = 404, b"<Error><Code>NoSuchKey</Code></Error>"
        self.send_response(status)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_DELETE = answer


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    """Settings for a store on an `OtherCloud`, which also plays the role, and its requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherCloud) as server:
        server.asked, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{url}/role")
        yield Settings(home=tmp_path, s3_endpoint=url, s3_role=True, s3_region="eu-7"), server.asked
        server.shutdown()


@pytest.mark.parametrize("patient", [True, False])
def test_a_write_that_is_told_to_slow_down_is_sent_again(cloud, patient):
    settings, asked = cloud
    wiring.store(settings, patient).write_bytes("key", b"content")
    assert [how for how, _ in asked].count("PUT") == 3


def test_deleting_what_is_not_there_is_done_and_signed_by_the_role_for_the_region(cloud):
    settings, asked = cloud
    wiring.store(settings).delete("key")
    assert [how for how, _ in asked] == ["GET", "HEAD", "DELETE", "DELETE"]
    headers = asked[-1][1]
    key, _, region, *_ = headers["Authorization"].partition("Credential=")[2].split("/")
    assert (key, region, headers["X-Amz-Security-Token"]) == ("of-the-role", "eu-7", "for-an-hour")
