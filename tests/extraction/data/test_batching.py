"""A GPU's batches, which worker processes make, against those that threads make."""

import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conceptviews import BadInput
from conceptviews.extraction.data import workers
from conceptviews.extraction.data.batching import Preparation, gpu_batches, image_batches
from conceptviews.extraction.data.listing import list_images
from conceptviews.extraction.data.preprocessing import DEFAULTS, ImageFeed
from conceptviews.extraction.data.workers import has_workers, release_workers
from conceptviews_shared.files.archives import open_archive
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.settings import Settings
from tests.support.extraction import BLUE, RED, write_images

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.xdist_group("pytorch"),
    pytest.mark.skipif(not has_workers(2), reason="it needs Linux, and room in /dev/shm"),
]
FEED = ImageFeed(Preprocessing(size=(8, 8), pixel_range=(-1, 1)).over(DEFAULTS), 3, 0)


@pytest.fixture
def images(tmp_path):
    """In a zip file, whose place of reading all forked processes would share."""
    folder = write_images(tmp_path / "data", {"blue": BLUE, "red": RED}, count=35)
    for name in ("0", "1", "10", "11", "3"):
        (folder / "blue" / f"{name}.png").write_bytes(b"")
    (folder / "red" / "5.png").write_bytes(bytes(10_000))
    archive = tmp_path / shutil.make_archive(tmp_path / "data", "zip", folder)
    with open_archive(archive, "data", Settings()) as opened:
        yield list_images(opened)[0].decoded(1000)
    release_workers()


def makers(images, prepare):
    return set(np.concatenate([each.values for each in gpu_batches(images, 32, 2, prepare)]).flat)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("transform", [None, lambda image: np.asarray(image)[::2]])
def test_the_batches_are_the_same(images, transform, threads):
    prepare = Preparation(FEED, transform)
    expected = list(image_batches(images, 32, 1, prepare))
    assert sum(len(each.skipped) for each in expected) == 6
    for found, batch in zip(gpu_batches(images, 32, threads, prepare), expected, strict=True):
        np.testing.assert_array_equal(found.values, batch.values, strict=True)
        assert found.skipped == batch.skipped
        assert found.appearance.tobytes() == batch.appearance.tobytes()


def test_workers_serve_the_next_shard_too_and_end_with_the_job(images):
    before, state = multiprocessing.active_children(), torch.get_rng_state()
    prepare = Preparation(FEED, lambda image: np.array(os.getpid()))
    first = makers(images, prepare)
    assert len(first - {os.getpid()}) == 2
    assert makers(images, prepare) == first
    workers = set(multiprocessing.active_children()) - set(before)
    release_workers()
    assert [each.exitcode for each in workers] == [0, 0]
    assert torch.equal(torch.get_rng_state(), state)


def test_a_run_that_was_given_up_leaves_nothing_to_the_next(images):
    prepare = Preparation(FEED)
    next(given_up := gpu_batches(images, 16, 2, prepare))
    found = np.concatenate([each.values for each in gpu_batches(images, 16, 2, prepare)])
    given_up.close()
    np.testing.assert_array_equal(found, next(image_batches(images, 70, 1, prepare)).values)


def test_a_refusal_in_a_worker_keeps_its_words(images):
    def refuse(image):
        if image.getpixel((0, 0))[0] > 128:
            raise BadInput("its transform fails")
        return np.zeros(1)

    with pytest.raises(BadInput, match=r"\Aits transform fails\Z"):
        list(gpu_batches(images, 32, 2, Preparation(FEED, refuse)))


def test_a_transform_that_would_hang_in_a_worker_stays_on_threads(images, monkeypatch):
    monkeypatch.setattr(workers, "_TRIAL_SECONDS", 0.5)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(os.getpid).result()
        prepare = Preparation(FEED, lambda image: np.array(pool.submit(os.getpid).result()))
        assert makers(images, prepare) == {os.getpid()}


def test_random_transforms_follow_the_callers_seed(images):
    def drawn(seed):
        torch.manual_seed(seed)
        return makers(images, Preparation(FEED, lambda image: torch.rand(()).numpy()))

    assert drawn(1) == drawn(1) != drawn(2)


def test_other_systems_use_threads(images, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert makers(images, Preparation(FEED, lambda image: np.array(os.getpid()))) == {os.getpid()}
