import csv
import json
import re

import numpy as np
import pytest

from conceptviews_shared.fca.formats import burmeister
from tests.support.commands import conceptviews
from tests.support.plain_fca import dichotomic

pytestmark = pytest.mark.xdist_group("lattice")


@pytest.fixture
def animals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = ",flies,swims,feathers\nduck,x,x,x\nowl,x,,x\npike,,x,\ncarp,,x,\n"
    (tmp_path / "animals.csv").write_text(table)
    return tmp_path / "animals.csv"


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ([], {}),
        (["--covers", "--basis"], {"covers": 4, "implications": 2}),
        (["--covers", "--min-support", 2], {"concepts": 3, "covers": 2}),
        (["--covers", "--min-support", 9], {"concepts": 0, "covers": 0}),
        (["--clarify"], {"objects": 3, "attributes": 2}),
        (["--reduce"], {"objects": 2, "attributes": 2}),
    ],
)
def test_json_holds_the_counts_that_were_asked_for(animals, options, counts):
    printed = json.loads(conceptviews("lattice", animals, "--json", *options).stdout)
    assert printed == {"objects": 4, "attributes": 3, "concepts": 4} | counts


def test_each_output_lands_where_it_was_asked_for(animals, tmp_path):
    done = conceptviews(
        *("lattice", animals, "--svg", "out/a.svg", "--write-context", "a.cxt", "--stability"),
        *("--write-lattice", "concepts.csv", "--write-basis", "basis.json"),
    )
    assert done.stdout.split()[4:6] == ["concepts", "4"]
    assert ">pike, carp</text>" in (tmp_path / "out" / "a.svg").read_text()
    assert (tmp_path / "a.cxt").read_text().endswith("XXX\nX.X\n.X.\n.X.\n")
    rows = csv.DictReader((tmp_path / "concepts.csv").read_text("utf-8-sig").splitlines())
    assert {row["intent"]: row["stability"] for row in rows}["swims"] == "0.75"
    basis = json.loads((tmp_path / "basis.json").read_text())["implications"]
    assert {"premise": ["flies"], "conclusion": ["feathers"], "support": 2} in basis


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--write-lattice", "a.pdf"], "a.pdf: this file's name must end in one of .csv"),
        (["--write-context", "animals.csv"], "would overwrite an input"),
        (["--stability"], "write it as CSV or JSON"),
        (["--svg", "a.svg", "--max-nodes", 5000], "300"),
    ],
)
def test_options_that_cannot_work_are_refused(animals, options, message):
    refused = conceptviews("lattice", animals, *options)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert message in refused.stderr


def test_a_malformed_context_is_named_with_its_line(animals):
    animals.write_text(animals.read_text().replace("pike,", "pike,maybe"))
    refused = conceptviews("lattice", "animals.csv")
    assert refused.exit_code == 2
    assert "animals.csv, line 4: 'maybe' under 'flies'" in refused.stderr


def test_a_lattice_past_the_budget_suggests_a_support_that_works(tmp_path):
    (wide := tmp_path / "wide.cxt").write_bytes(burmeister.write(dichotomic(100)))
    refused = conceptviews("lattice", wide, "--budget", 100_000, "--svg", tmp_path / "a.svg")
    assert refused.exit_code == 2
    support = re.findall(r"--min-support (\d+)", refused.stderr)[0]
    assert not (tmp_path / "a.svg").exists()
    assert (
        conceptviews("lattice", wide, "--budget", 100_000, "--min-support", support).exit_code == 0
    )


def test_the_support_suggested_for_sparse_baskets_is_one_that_items_have(tmp_path):
    baskets = np.random.default_rng(0).integers(1000, size=(2000, 10))
    np.savetxt(file := tmp_path / "baskets.dat", baskets, "%d")
    refused = conceptviews("lattice", file, "--basis", "--budget", 200_000)
    support = re.findall(r"implications.*--min-support (\d+)", refused.stderr)[0]
    found = conceptviews("lattice", file, "--basis", "--json", "--min-support", support)
    assert json.loads(found.stdout)["concepts"] > 100


def test_a_lattice_too_large_to_write_is_refused_before_its_concepts_are_stored(tmp_path):
    all_but_one = [[item for item in range(26) if item != row] for row in range(26)]
    np.savetxt(file := tmp_path / "boolean.dat", all_but_one, "%d")
    refused = conceptviews("lattice", file, "--write-lattice", tmp_path / "lattice.csv")
    assert refused.exit_code == 2
    assert f"at least {26 * 2**25:,} covers" in refused.stderr
