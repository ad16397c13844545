"""`analyze` on views without a head or with named features, and the functions beside it."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from conceptviews import Context, View, analyze, compare, find_rules, scale
from tests.support.analyses import small_view

pytestmark = pytest.mark.xdist_group("general_views")

FEATURES = ("stripes", "größe", "<b>fur", "long legs", "wings", "tail")
CLASSES = [f"kind {number}" for number in range(40)]
NAMED = View(**small_view(0, CLASSES, 6, 240), features=FEATURES, name="named")
FOREST = View(
    NAMED.activations[:, :4] ** 3,
    logits=NAMED.logits + np.random.default_rng(0).normal(size=(240, 40)),
    labels=NAMED.labels,
    classes=CLASSES,
    metadata={"場所": ["in", "out", None] * 80},
    name="forest",
)
TRAITS = pd.DataFrame({"furry": NAMED.weights[:, 2] > 0, "odd": np.arange(40) % 2}, CLASSES)
OF_THE_HEAD = ("fidelity", "symbolic", "dichotomic", "lattice")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    analyze(view=[NAMED, FOREST], knowledge=TRAITS, seed=5, out=folder, progress=False)
    return folder


@pytest.fixture(scope="module")
def result(out):
    return json.loads((out / "result.json").read_text("utf-8"))


def test_a_view_without_a_head_gets_a_report_that_says_what_is_left_out(tmp_path, open_report):
    (model,) = analyze(view=FOREST, out=tmp_path, progress=False).result["models"]
    assert model["accuracy"] == np.mean(FOREST.logits.argmax(axis=1) == FOREST.labels)
    assert (model["objects"], model["neurons"], model["classes"]) == (240, 4, 40)
    assert [model[field] for field in OF_THE_HEAD] == [None] * 4
    assert model["rules"] == []
    assert "for lack of a head" in open_report(tmp_path / "report.html").text_content("body")
    kept = View.load(tmp_path / "forest" / "view.npz")
    assert np.array_equal(kept.logits, FOREST.logits)
    assert kept.metadata.equals(FOREST.metadata)


def test_what_all_models_lack_is_said_once(out):
    page = (out / "report.html").read_text("utf-8")
    assert page.count("for lack of texts") == page.count("Left out, for lack of texts") == 1
    assert "Left out of forest, for lack of a head" in page


def test_it_has_the_fields_of_any_other_model_and_is_compared_with_it(result):
    named, forest = result["models"]
    assert named.keys() ^ forest.keys() == {"feature_symbols", "feature_lattice", "feature_rules"}
    assert all(named[field] for field in OF_THE_HEAD)
    comparison = result["comparison"]
    assert comparison["agreement"][0][1] == np.mean(NAMED.predictions == FOREST.predictions)
    assert comparison["gw_classes"][0][1] is None


def test_compare_gives_the_figures_of_the_job(result):
    found = dict(compare(NAMED, FOREST, seed=5))
    assert found == pytest.approx({name: result["comparison"][name][0][1] for name in found})


@pytest.mark.filterwarnings("ignore:No scale keeps")
def test_scale_gives_the_symbols_of_the_job(out, result):
    symbols, reported = scale(NAMED, seed=5), result["models"][0]["symbolic"]
    assert (symbols.scale, symbols.fidelity) == (reported["scale"], reported["fidelity"])
    with np.load(out / "named" / "symbolic.npz") as file:
        assert np.array_equal(file["objects"], symbols.objects)
    written = Context.read(out / "named" / "classes.cxt")
    assert written.to_pandas().equals(symbols.context().to_pandas())


def test_find_rules_gives_the_rules_of_the_job(out, result):
    rules = find_rules(NAMED, TRAITS, seed=5)
    assert [rule.model_dump() for rule in rules] == result["models"][0]["rules"]
    table = pd.read_csv(out / "named" / "rules.csv")
    assert list(table.columns) == list(rules.to_pandas().columns)
    assert table["if"].tolist() == rules.to_pandas()["if"].tolist()


def test_the_names_of_features_reach_rules_tables_and_contexts(out, result):
    rules = [(rule["if"], rule["then"]) for rule in result["models"][0]["rules"]]
    assert (["<b>fur"], "furry") in rules
    assert tuple(pd.read_csv(out / "named" / "neurons.csv")["neuron"]) == FEATURES
    assert any("größe" in each for each in Context.read(out / "named" / "classes.cxt").attributes)
    for file in [*out.glob("named/*.csv"), *out.glob("named/*.cxt")]:
        assert not re.search(r"\bn[0-5]\b", file.read_text("utf-8")), file.name


def test_a_features_name_in_the_report_leads_to_its_page(out, open_report):
    page = open_report(out / "report.html")
    assert set(FEATURES) <= set(page.locator("a.literal").all_text_contents())
    assert (
        not page.locator("a, td, th, svg text").filter(has_text=re.compile(r"\bn[0-5]\b")).count()
    )
    page.locator("#m0-rules a", has_text="<b>fur").first.dispatch_event("click")
    page.locator("#m0-neurons article h3", has_text="<b>fur").wait_for(timeout=10_000)
