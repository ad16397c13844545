import random
import uuid

import pytest
from minio import Minio

from conceptviews import wiring
from conceptviews_shared.errors import BadInput
from conceptviews_shared.runtime.coordinator import Unavailable
from conceptviews_shared.runtime.settings import Settings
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


def test_a_damaged_object_is_never_handed_to_a_step(settings):
    store = wiring.store(settings)
    artifact = store.put_bytes(b"content")
    store.write_bytes(artifact_key(artifact), b"cOntent")
    for _ in range(2):
        with pytest.raises(OSError, match="damaged"):
            store.path(artifact)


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
        ({"s3_bucket": "My Bucket"}, "S3_BUCKET"),
    ],
)
def test_a_mistyped_setting_is_named(changes, named):
    good = {"s3_endpoint": "http://localhost:9000", "s3_access_key": "a", "s3_secret_key": "b"}
    with pytest.raises(BadInput, match=named):
        wiring.store(Settings(**good | changes))
