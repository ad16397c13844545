# ruff: noqa: F811
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from conceptviews import BadInput, Client, JobFailed
from conceptviews.client import connection
from conceptviews.client.remote import Remote
from conceptviews.registry import parse_job
from conceptviews_shared.errors import Unavailable
from tests.support.gateway import gate, gateway, start_gateway  # noqa: F401


@pytest.fixture
def job_of(tmp_path):
    def write(order, name="view"):
        (tmp_path / name).write_text(order)
        return {"kind": "analyze", "views": [tmp_path / name]}

    return write


def test_a_job_with_local_paths_is_submitted_followed_and_saved(gateway, job_of, tmp_path):
    client, name = Client(gateway.url + "/"), "naïve #1?%41\u2028"
    job_id = client.submit(job_of("content", name))
    assert client.wait(job_id) == {"format": 1, "files": 1}
    assert client.status(job_id).state == "succeeded"
    Client(gateway.url).save(job_id, tmp_path / "out")
    assert (tmp_path / "out" / name / "copy.html").read_text() == "content"
    assert (tmp_path / "out" / "report.html").read_text() == "content"


def test_every_job_is_listed(gateway):
    ids = [gateway.submit("same") for _ in range(51)]
    assert [job.id for job in Client(gateway.url).jobs()] == ids[::-1]


def test_what_the_server_has_is_not_uploaded_again(gateway, job_of, tmp_path, capsys):
    (tmp_path / "folder").mkdir()
    job = {**job_of("content"), "knowledge": [tmp_path / "folder"]}
    for uploads in (2, 0):
        Client(gateway.url).submit(job)
        assert capsys.readouterr().err.count("uploading") == uploads


def test_failures_are_raised_as_the_embedded_runner_raises_them(start_gateway, job_of, gate):
    client = Client(start_gateway(max_upload_bytes=1000).url)
    with pytest.raises(BadInput, match=r"view: no rows$"):
        client.wait(client.submit(job_of("refuse no rows")))
    with pytest.raises(JobFailed, match="ended with 3"):
        client.wait(client.submit(job_of("crash")))
    with pytest.raises(JobFailed, match="was cancelled"):
        client.wait(client.cancel(client.submit(job_of(gate.order))).id)
    with pytest.raises(BadInput, match="view: its 1,001 bytes are over the server's limit"):
        client.submit(job_of("x" * 1001))
    with pytest.raises(BadInput, match=r"absent\.npz: No such file"):
        client.submit({"kind": "analyze", "views": ["absent.npz"]})
    with pytest.raises(BadInput, match="no job with this id"):
        client.wait("0" * 24)


def test_a_refused_upload_is_named(start_gateway, tmp_path):
    for name in "ab":
        (tmp_path / "data" / name).mkdir(parents=True)
    client = Client(start_gateway(max_entries=1).url)
    with pytest.raises(BadInput, match=r"^data: .* more than 1 entries"):
        client.submit({"kind": "analyze", "views": [tmp_path / "data"]})


def test_the_token_comes_from_the_argument_or_the_environment(start_gateway, monkeypatch):
    url = start_gateway(api_token="s3cret").url
    with pytest.raises(BadInput, match="set CONCEPTVIEWS_API_TOKEN"):
        next(Client(url).jobs())
    assert list(Client(url, token="s3cret").jobs()) == []
    monkeypatch.setenv("CONCEPTVIEWS_API_TOKEN", "s3cret\n")
    assert list(Client(url).jobs()) == []


def test_a_wrong_address_is_named_at_once(gateway, job_of, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PATIENCE_SECONDS", 0)
    with pytest.raises(BadInput, match="give the server as a URL"):
        Client(gateway.url.removeprefix("http://"))
    with pytest.raises(BadInput, match="not a conceptviews server"):
        Client(f"{gateway.url}/elsewhere").submit(job_of("content"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(JobFailed, match="cannot reach the server"):
            Client(f"http://127.0.0.1:{deaf.getsockname()[1]}").submit(job_of("content"))


def test_a_waiting_client_rides_out_a_restart(gateway, job_of, gate):
    client = Client(gateway.url)
    job_id = client.submit(job_of(gate.order))
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(client.wait, job_id)
        gate.holder()
        gateway.stop()
        gateway.start()
        gate.open()
        assert result.result() == {"format": 1, "files": 1}


def test_a_submission_whose_answer_was_lost_makes_one_job(gateway, job_of, monkeypatch):
    def lose_the_answer(*arguments):
        patch.undo()
        gateway.coordinator.submit(*arguments)
        raise Unavailable("Redis went away")

    with monkeypatch.context() as patch:
        patch.setattr(gateway.coordinator, "submit", lose_the_answer)
        job_id = Client(gateway.url).submit(job_of("content"))
    assert [job.id for job in gateway.coordinator.jobs(None, 9).jobs] == [job_id]


def test_ctrl_c_cancels_the_clients_own_job_and_nobody_elses(gateway, job_of, gate):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    owner, onlooker = Remote(gateway.url), Remote(gateway.url)
    job_id = owner.submit(parse_job(job_of(gate.order)), lambda _: None)
    gate.holder()
    for remote, state in ((onlooker, "running"), (owner, "cancelled")):
        with pytest.raises(KeyboardInterrupt):
            remote.wait(job_id, press_ctrl_c)
        assert Client(gateway.url).status(job_id).state == state


def test_a_damaged_download_replaces_no_earlier_output(gateway, job_of, tmp_path):
    client = Client(gateway.url)
    job_id = client.submit(job_of("content"))
    client.save(job_id, tmp_path / "out")
    gateway.store.path(client.status(job_id).files["report.html"]).write_text("CONTENT")
    with pytest.raises(JobFailed, match="damaged; run the job again"):
        client.save(job_id, tmp_path / "out")
    assert (tmp_path / "out" / "report.html").read_text() == "content"
