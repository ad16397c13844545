import json

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix, precision_score, recall_score

from conceptviews import DocumentClassifier
from conceptviews_shared import errors
from tests.support.commands import conceptviews
from tests.support.documents import TOPICS, corpus_of, topical, write_folders

pytestmark = pytest.mark.xdist_group("documents-commands")

MARKUP = "<img src=x onerror=alert(1)>"


def documents(*arguments):
    run = conceptviews("documents", *arguments, "--json")
    assert run.exit_code == 0, run.stderr
    return json.loads(run.stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    texts, labels = topical()
    labels = [label.replace("space", MARKUP) for label in labels]
    return write_folders(tmp_path_factory.mktemp("docs"), texts, labels)


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    assert documents("train", folder, "--out", path)["documents"] == 36
    return path


def test_files_folders_and_rows_are_classified_under_the_names_given(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders(tmp_path / "new", ["Garlic butter", "", "A penalty"], ["a", "a", "b"])
    (tmp_path / "new" / "b" / "image").write_bytes(b"\0\1\2\0\0")
    (tmp_path / "rows.csv").write_text("id,text\n7,the referee")
    run = conceptviews("documents", "predict", model, "new/a/00.txt", "new", "rows.csv", "--json")
    assert [(each["file"], each["class"]) for each in json.loads(run.stdout)] == [
        ("new/a/00.txt", "cooking"),
        ("new/a/00.txt", "cooking"),
        ("new/a/01.txt", None),
        ("new/b/02.txt", "football"),
        ("rows.csv:2", "football"),
    ]
    assert "new/b/image" in run.stderr
    text = conceptviews("documents", "predict", model, "new/a").stdout
    assert "new/a/00.txt: cooking (score" in text
    assert "new/a/01.txt: no evidence" in text


def test_the_command_and_the_estimator_explain_alike(model, folder):
    file = folder / "cooking" / "00.txt"
    (expected,) = DocumentClassifier.load(model).explain([file.read_text()], names=[file])
    assert documents("predict", model, file) == [expected.model_dump()]
    (short,) = documents("predict", model, file, "--top", 1)
    assert short["concepts"][0]["contribution"] + short["rest"] == pytest.approx(expected.score)


def test_evaluation_agrees_with_scikit_learn_and_explains_each_mistake(tmp_path, open_report):
    texts, labels = topical()
    labels[0], labels[20], texts[30] = "space", "cooking", "Unheard of."
    rows = [json.dumps({"text": t, "label": n}) for t, n in zip(texts, labels, strict=True)]
    (tmp_path / "docs.jsonl").write_text("\n".join(rows))
    result = documents(
        "evaluate",
        tmp_path / "docs.jsonl",
        "--folds",
        2,
        "--classifier",
        "default",
        "--out",
        tmp_path,
    )

    corpus, actual, predicted = corpus_of(texts, labels), [], []
    for held_out in (corpus.folds(2, 0) == fold for fold in (0, 1)):
        training, test = corpus.subset(~held_out), corpus.subset(held_out)
        predicted += list(
            DocumentClassifier().fit(training.texts, training.labels).predict(test.texts)
        )
        actual += list(test.labels)
    found, options = result["classifiers"]["default"], {"labels": [0, 1, 2], "average": None}
    matrix = confusion_matrix(actual, predicted, labels=[0, 1, 2, -1])[:3]
    assert (found["confusion"], found["no_evidence"]) == (matrix.tolist(), 1)
    assert result["accuracy"]["default"] == matrix.trace() / 36
    for name, measure in (("precision", precision_score), ("recall", recall_score)):
        assert [each[name] for each in found["classes"]] == [*measure(actual, predicted, **options)]

    mistakes = {each["file"]: each for each in found["mistakes"]}
    assert len(mistakes) == 36 - matrix.trace()
    first = mistakes["docs.jsonl:1"]
    assert (first["label"], first["class"]) == ("space", "cooking")
    assert first["concepts"][0]["keywords"][0] in texts[0]
    page = open_report(tmp_path / "report.html")
    last = page.locator(".decision").last
    last.evaluate("fold => fold.open = false")
    page.locator("#default-mistakes").get_by_text("docs.jsonl:31").click()
    expect(last.locator(".document")).to_be_visible()
    expect(last.locator(".document")).to_have_text("Unheard of.")


def test_evaluation_finds_the_word_that_goes_with_its_mistakes(tmp_path, open_report):
    texts, labels = topical(per_class=100)
    # Those that were forwarded are filed at random, in a script that needs its vowel signs.
    forwarded = range(0, 300, 5)
    for turn, row in enumerate(forwarded):
        texts[row], labels[row] = f"{texts[row]} अग्रेषित", list(TOPICS)[turn % 3]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(table := tmp_path / "d.csv", index=False)
    options = ["--folds", 2, "--classifier", "default", "--out", tmp_path]
    found = documents("evaluate", table, *options)["classifiers"]["default"]
    group = found["audit"]["slices"][0]
    assert group["conditions"] == ["text has “अग्रेषित”"]
    assert group["members"] == [f"d.csv:{row + 2}" for row in forwarded]
    assert group["errors"] == sum(each["document"] in forwarded for each in found["mistakes"])
    page = open_report(tmp_path / "report.html")
    expect(page.locator("#default-groups .document").first).to_contain_text("अग्रेषित")


def test_a_group_that_counts_the_mistakes_into_one_class_names_it(tmp_path):
    texts, labels = topical(per_class=60)
    # "Sky" pulls other classes' texts to "space", and a few other labels are wrong.
    for row in [*range(0, 120, 4), *range(120, 180)]:
        texts[row] = f"Sky, {row}." if row % 4 == 0 else texts[row] + " Sky."
    for row in range(1, 120, 5):
        labels[row] = "football" if labels[row] == "cooking" else "cooking"
    for row in range(180, 300):
        texts, labels = [*texts, f"Sky, {row}."], [*labels, "space"]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(table := tmp_path / "d.csv", index=False)
    options = ["--folds", 2, "--classifier", "default", "--out", tmp_path]
    printed = conceptviews("documents", "evaluate", table, *options).stdout
    assert "100% of 30 documents are taken for space" in printed
    assert "wrongly answers “space” for 100% of 30" in (tmp_path / "report.html").read_text("utf-8")


def test_a_model_can_be_told_to_always_answer(model, tmp_path):
    (tmp_path / "new.txt").write_text("Unheard of.")
    (answer,) = documents("predict", model, tmp_path / "new.txt", "--always-answer")
    assert (answer["class"], answer["probability"], answer["concepts"]) == (MARKUP, 1 / 3, [])


def test_without_yake_its_figures_are_null_and_a_notice_says_how_to_get_them(folder, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    result = documents("evaluate", folder, "--folds", 2)
    assert result["accuracy"] == {"default": 1, "tfidf": 1} | dict.fromkeys(
        ["lazy", "edge", "containment"]
    )
    assert "[yake]" in result["notices"][0]["message"]


def test_a_classifier_that_cannot_be_trained_is_left_out_unless_it_was_named(tmp_path):
    # Each class has 1,100 keywords, and whole lattices take 2,000 in all.
    texts = [" ".join(f"{label}{word}" for word in range(1100)) for label in "ab"]
    folder = write_folders(tmp_path, [f"{t} {n}" for t in texts for n in (10, 11)], "aabb")
    options = [folder, "--folds", 2, "--keywords", "chi2", "--keywords-per-class", 1100]
    result = documents("evaluate", *options)
    assert list(result["classifiers"]) == ["default", "tfidf"]
    assert "Left out the lazy classifier: " in result["notices"][0]["message"]
    named = conceptviews("documents", "evaluate", *options, "--classifier", "lazy")
    assert (named.exit_code, "at most 2,000 keywords" in named.stderr) == (2, True)


def test_two_documents_can_be_cross_validated(tmp_path):
    folder = write_folders(tmp_path / "docs", ["oven", "goal"], ["food", "sport"])
    chosen = ["--classifier", "default", "--classifier", "tfidf", "--classifier", "lazy"]
    result = documents("evaluate", folder, "--folds", 2, *chosen)
    assert [result["accuracy"][name] for name in chosen[1::2]] == [0, 0, 0]
    assert "food/00.txt, sport/01.txt" in result["notices"][0]["message"]


def test_the_report_shows_classes_concepts_and_lattices_as_text(folder, tmp_path, open_report):
    report = tmp_path / "report.html"
    options = ["--classifier", "containment", "--keywords", "chi2", "--report", report]
    trained = documents("train", folder, "--out", tmp_path / "model", *options)
    page = open_report(report)
    expect(page.locator("#containment-classes .sortable tbody th")).to_have_text(trained["classes"])
    expect(page.locator("#containment-classes .confusion .right")).to_have_text(["12"] * 3)
    expect(page.locator("#containment-concepts summary strong").first).to_have_text(MARKUP)
    expect(page.locator("#containment-concepts svg")).to_have_count(3)
    expect(page.locator("img")).to_have_count(0)


def test_the_decisions_page_marks_keywords_in_text_that_stays_text(model, tmp_path, open_report):
    text = f"😀 </div>{MARKUP.replace('1', '')} Simmer the <b>garlic</b> &amp; score a goal."
    (tmp_path / "new.txt").write_text(text, encoding="utf-8")
    documents("predict", model, tmp_path / "new.txt", "--report", tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    expect(page.locator(".document")).to_have_text(text)
    expect(page.locator("mark")).to_have_text(["Simmer", "garlic"])
    expect(page.locator(".decision")).to_contain_text("The runner-up is football")
    expect(page.locator("img")).to_have_count(0)


def test_bad_input_exits_with_2_and_names_the_file(model, folder, tmp_path):
    (tmp_path / "photo.txt").write_bytes(b"\0\1\2\0\0")
    before = model.read_bytes()
    for arguments, message in [
        (["predict", model, tmp_path / "photo.txt"], "photo.txt: this is not text"),
        (["predict", tmp_path / "photo.txt", model], "photo.txt: this is not a whole model"),
        (["predict", model, folder, "--report", model], "model.json: this would overwrite"),
        (["train", folder / "cooking", "--out", model], "cooking: training needs text in 2 to"),
        (["train", tmp_path / "absent", "--out", model], "absent: No such file"),
        (["evaluate", folder, "--folds", 50], "50 folds need as many different texts"),
        (["evaluate", folder, "--folds", 1], "folds: Input should be greater than or equal to 2"),
    ]:
        run = conceptviews("documents", *arguments)
        assert (run.exit_code, message in run.stderr) == (2, True), run.stderr
    assert model.read_bytes() == before


def test_the_default_is_accurate_on_real_documents(reference):
    result = documents(
        "evaluate", reference / "docs10.zip", "--folds", 2, "--classifier", "default"
    )
    assert (result["documents"], result["duplicates"]) == (1000, 8)
    assert result["accuracy"]["default"] >= 0.93
