import json

from conceptviews.gateway.jobs import MAX_JOB_BYTES
from conceptviews_shared.storage.store import ROOT

JSON = {"Content-Type": "application/json"}


def refusal(gateway, job):
    answer = gateway.http.post("/v1/jobs", content=json.dumps(job), headers=JSON)
    assert answer.status_code == 422
    assert gateway.coordinator.jobs(None, 1).jobs == []
    return answer.json()["detail"]


def with_model(gateway, **fields):
    upload = gateway.upload("content")
    return {"kind": "analyze", "models": [{"source": upload}], "data": upload, **fields}


def test_no_job_names_a_path_or_url_at_any_depth(gateway, tmp_path):
    (tmp_path / "private").write_text("content")
    upload = gateway.upload("content")
    for source in (str(tmp_path / "private"), {"path": "private"}, f"{gateway.url}/healthz"):
        for job in (
            {"kind": "analyze", "views": [upload, source]},
            {"kind": "analyze", "views": [upload], "knowledge": [source]},
            with_model(gateway, data=source),
            with_model(gateway, models=[{"source": source}]),
            with_model(gateway, models=[{"source": upload, "classes": source}]),
            {"kind": "train", "data": source},
        ):
            assert "a server opens no paths or URLs" in refusal(gateway, job)


def test_a_missing_upload_is_named(gateway):
    missing = {"name": "net.npz", "artifact": {"digest": "0" * 64, "size": 1}}
    job = {"kind": "analyze", "views": [missing]}
    assert refusal(gateway, job).startswith("net.npz: the server has no such upload")


def test_an_upload_cannot_pass_for_a_smaller_one(gateway):
    job = gateway.job("content")
    job["views"][0]["artifact"]["size"] = 1
    assert refusal(gateway, job) == "view0: its size is 7, not 1"


def test_no_job_trusts_a_model(gateway):
    model = {"source": gateway.upload("content"), "trust": True}
    training = {"kind": "train", "data": gateway.upload("content"), "backbone": model}
    for job in (with_model(gateway, models=[model]), training):
        assert refusal(gateway, job).startswith("trust: a server never runs")


def test_a_prefix_stays_in_the_bucket_and_out_of_the_stores_own_files(start_gateway):
    gateway = start_gateway()
    assert "no bucket" in refusal(gateway, with_model(gateway, data="bucket:images"))

    gateway.settings.s3_endpoint = gateway.url  # Only its presence is looked at.
    for prefix in (ROOT, f"{ROOT}/", f"{ROOT}/artifacts", ROOT.upper()):
        assert "its own files" in refusal(gateway, with_model(gateway, data={"prefix": prefix}))
    for prefix in ("/", ".", f"/{ROOT}", f"./{ROOT}", f"a/../{ROOT}", "..\\a", "a//b", "a\0"):
        assert "name a folder" in refusal(gateway, with_model(gateway, data={"prefix": prefix}))

    job, key = with_model(gateway, data="bucket:images/val 2012/"), {"Idempotency-Key": "k"}
    first, again = (gateway.http.post("/v1/jobs", json=job, headers=key) for _ in range(2))
    assert (first.status_code, first.json()) == (202, again.json())


def test_a_faulty_job_is_told_its_fault(gateway):
    job = gateway.job("content")
    assert refusal(gateway, {"kind": "analyze"}).endswith("or a table of predictions")
    assert "seed: Input should be a finite" in refusal(gateway, {**job, "seed": float("nan")})
    assert refusal(gateway, {**job, "colour": 1}) == "colour: there is no such field"
    assert refusal(gateway, {**job, "\ud800": 1})
    assert refusal(gateway, {**job, "lattice": {"zoom": ["\ud800"]}})
    assert "not JSON" in gateway.http.post("/v1/jobs", content="{", headers=JSON).text
    assert "Content-Type" in gateway.http.post("/v1/jobs", content=json.dumps(job)).text


def test_a_huge_job_is_413(gateway):
    body = bytes(MAX_JOB_BYTES + 1)
    assert gateway.http.post("/v1/jobs", content=body, headers=JSON).status_code == 413
