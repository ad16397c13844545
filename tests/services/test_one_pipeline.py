"""A model gives the same report from memory and from its file, here and on Redis and MinIO."""

import numpy as np
import pytest
from PIL import Image

import conceptviews
from conceptviews.client.remote import Remote
from conceptviews.registry import parse_job
from conceptviews_shared.messages.views import Dataset, Shard
from tests.support.analyses import contents, saved, small_view
from tests.support.heat import CELL, HEIGHT, WIDTH, maps_in, pictures_in, with_red_squares
from tests.support.stack import servers  # noqa: F401

pytestmark = pytest.mark.xdist_group("services")
FED = {"size": (HEIGHT, WIDTH), "pixel_range": (0, 1)}


@pytest.fixture(scope="module")
def server(servers):  # noqa: F811
    servers.start_gateway()
    servers.start_worker("worker", [])
    servers.wait_until_ready()
    return servers.url


@pytest.fixture
def model():
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, CELL, CELL), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(4, 2)).eval()


@pytest.fixture
def images(tmp_path):
    cells = [(row, column) for row in range(4) for column in range(6)]
    for at, x in enumerate(with_red_squares(cells)):
        (folder := tmp_path / "images" / str(at % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * np.moveaxis(x, 0, -1))).save(folder / f"{at}.png")
    return tmp_path / "images"


def files_of(out, source, data, **options):
    model = {"source": source, "name": "net"}
    conceptviews.analyze(model, data, out=out, progress=False, **options)
    assert maps_in(out / "report.html")
    assert pictures_in(out / "report.html")
    return contents(out)


def test_every_file_is_the_same_wherever_the_model_is_and_runs(server, images, tmp_path):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    hidden = layers.Conv2D(4, CELL, CELL, activation="relu"), layers.GlobalAveragePooling2D()
    model = keras.Sequential([keras.Input([HEIGHT, WIDTH, 3]), *hidden, layers.Dense(2)])
    model.save(file := tmp_path / "net.keras")
    jobs = len(list(conceptviews.Client(server).jobs()))

    first, *others = (
        files_of(tmp_path / f"{at}-{bool(where)}", source, images, preprocessing=FED, server=where)
        for at, source in enumerate([model, file])
        for where in (None, server)
    )

    for other in others:
        assert [name for name in first | other if first.get(name) != other.get(name)] == []
    assert len(list(conceptviews.Client(server).jobs())) == jobs + 2


def test_a_loader_gives_the_same_files_here_and_on_a_server(server, model, images, tmp_path):
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    loader = DataLoader(datasets.ImageFolder(images, transforms.ToTensor()), 5, shuffle=True)
    here = files_of(tmp_path / "here", model, loader)
    assert files_of(tmp_path / "there", model, loader, server=server) == here


def test_a_client_cannot_name_the_servers_own_objects_or_bucket(server, tmp_path):
    remote = Remote(server)

    def sent(content):
        (tmp_path / "file").write_bytes(content)
        return remote.upload(tmp_path / "file", lambda steps: None, "file")

    def run(**fields):
        job_id = remote.submit(parse_job({"kind": "audit", **fields}), lambda steps: None)
        remote.wait(job_id, lambda steps: None)

    with pytest.raises(conceptviews.BadInput, match="caller's memory"):
        run(models=[{"source": {"in_memory": "name"}}], data=saved(tmp_path / "x.npz", {"x": [1]}))
    empty = sent(b"{}")
    dataset = Dataset(shards=[Shard(kind="bucket", artifact=empty, count=1)], inventory=empty)
    view = {"name": "v", "artifact": sent(saved(tmp_path / "v.npz", small_view()).read_bytes())}
    extracted = {"name": "v", "view": view, "summary": empty}
    with pytest.raises(conceptviews.BadInput, match="must be uploaded"):
        run(extracted=[extracted | {"dataset": sent(dataset.model_dump_json().encode())}])
