import subprocess

import pytest

from tests.support.commands import conceptviews, start

MODEL = "analyze --out out --model m.keras --data images"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("analyze --out out", "give a model and its data, a view file, or a table of predictions"),
        (
            "analyze --out out --model m.keras --data bucket:val",
            "bucket:val: only a server has a bucket; give --server",
        ),
        (f"{MODEL} --pixel-range 255", "--pixel-range: too few values (write it as A..B)"),
        (f"{MODEL} --gw-solver x", "--gw-solver: Input should be 'auto' or 'pot', not 'x'"),
        (
            f"{MODEL} --model hf:x",
            "--model: 'hf:x' should be keras:NAME or hf:OWNER/NAME[@REVISION], "
            "or timm:NAME or torchvision:NAME",
        ),
        (
            f"{MODEL} --image-size big",
            "--image-size: Input should be a whole number, not 'big' (write it as HxW)",
        ),
        (
            f"{MODEL} --class-threshold x",
            "--class-threshold: Input should be a number, "
            "or 'mean', 'median', 'neuron-median' or 'kde', not 'x'",
        ),
        (
            f"{MODEL} --naming-model hf:x",
            "--naming-model: 'hf:x' should be keras:NAME or hf:OWNER/NAME[@REVISION], "
            "or timm:NAME or torchvision:NAME",
        ),
        (f"{MODEL} --heat-maps all", "--heat-maps: Input should be a whole number, not 'all'"),
        (
            "documents evaluate texts --folds 1",
            "--folds: Input should be greater than or equal to 2, not 1",
        ),
    ],
)
def test_a_bad_option_is_named_as_it_was_typed(command, message):
    refused = conceptviews(*command.split())
    assert (refused.exit_code, refused.stderr) == (2, f"conceptviews: {message}\n")


def test_a_bad_setting_is_named_by_its_variable(monkeypatch):
    monkeypatch.setenv("CONCEPTVIEWS_THREADS", "0")
    refused = conceptviews("gc")
    assert refused.exit_code == 2
    assert "CONCEPTVIEWS_THREADS: Input should be greater than 0" in refused.stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("job.yaml", "views: [a]\nOut: b", "Out: there is no such field"),
        ("job.yaml", "views: [{name: a}]", "views.0.artifact: Field required"),
        ("job.yaml", 'views: ["a\\0"]', "views.0: give the path of a file or folder"),
        ("job.yaml", "views: [a]\nviews: [b]", "`views` is given twice"),
        ("job.json", '{"views": ["a"], "views": ["b"]}', "`views` is given twice"),
        ("job.yaml", "seed: 2020-13-01", "month"),
        pytest.param("job.json", "[" * 100_000, "its fields are nested too deeply", id="deep"),
    ],
)
def test_a_bad_job_file_is_named_with_its_field(tmp_path, name, text, cause):
    (job := tmp_path / name).write_text(text)
    refused = conceptviews("run", job, "--out", tmp_path / "out")
    assert refused.exit_code == 2
    assert refused.stderr.startswith(f"conceptviews: {job}: {cause}")


def test_a_reader_that_stops_early_gets_no_error_message():
    with start("analyze", "--help", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
