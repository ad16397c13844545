import re

import numpy as np
import pytest
from markupsafe import Markup
from scipy.stats import binomtest

from conceptviews.client.progress import print_closing
from conceptviews.comparison.page.ranking import ranking_sections, standings
from conceptviews.reporting.page.frame import Presented, report_files
from conceptviews_shared.pages.page import Chapter, opening_findings, page
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject
from conceptviews_shared.views.view import View


def section(topic, *findings):
    return Section(topic, topic, Markup(), findings, topic=topic)


def opening(*sections):
    return [each.finding.text for each in opening_findings([Chapter(None, sections)])]


def model(name, wrong, position=0, objects=200):
    """It errs on the rows `wrong`."""
    logits = np.eye(2)[np.isin(np.arange(objects), wrong).astype(int)]
    view = View(logits, logits=logits, labels=[0] * objects, name=name)
    return Subject(view, position, 1)


def test_the_five_highest_stakes_open_the_report_and_the_rest_is_listed():
    staked = [Finding(f"stake {stake}", stake=stake) for stake in (3, 9, 1, 7, 5, 2)]
    sections = section("labels", *staked[:3]), section("failures", Finding("aside"), *staked[3:])
    assert opening(*sections) == [f"stake {stake}" for stake in (9, 7, 5, 3, 2)]
    html = page("", "", [Chapter(None, sections)]).decode()
    assert "1 more finding" in html
    assert html.count("stake 1") == html.count("aside") == 1


def test_a_count_of_concepts_opens_only_a_report_that_has_nothing_else():
    concepts = section("papers", Finding("concepts"))
    assert opening(concepts, section("failures", Finding("no error"))) == ["no error"]
    assert opening(concepts) == ["concepts"]


def report_of(errors_among):
    subjects, models = [], []
    for at, (errors, objects) in enumerate(errors_among):
        found = Presentation([section("failures", Finding(f"{errors} errors.", stake=errors))])
        subjects.append(model(f"run{at}", range(errors), at, objects))
        models.append(Presented([found], []))
    return report_files(subjects, models, Presented([], []), "analyze", 0)["report.html"].decode()


@pytest.mark.parametrize("found", [{}, {"stake": 3}, {"verdict": True, "advice": "Remove it."}])
def test_only_a_clean_models_report_says_that_little_was_found_and_is_folded(found):
    parts = [section("failures", Finding("errors", **found)), section("papers")]
    subjects, models = [model("net", range(3))], [Presented([Presentation(parts)], [])]
    html = report_files(subjects, models, Presented([], []), "analyze", 0)["report.html"].decode()
    assert ("Little was found" in html) == ("<summary>Details" in html) == (not found)


@pytest.mark.parametrize(
    ("errors", "accuracy"),
    [
        ([90, 10, 30], "is 95% for run1, 85% for run2 and 55% for run0"),
        ([90, 10, 30, 50], "runs from 55% for run0 to 95% for run1"),
    ],
)
def test_a_sweep_opens_with_its_most_accurate_model(errors, accuracy):
    html = report_of((each, 200) for each in errors)
    assert re.findall(r"<h3>(\d+) errors", html) == ["10"]
    assert f"The accuracy {accuracy}. The findings below are about run1" in html
    assert '<option value="1" selected>' in html


def test_views_of_different_data_open_with_the_worst_faults_of_any():
    html = report_of([(90, 200), (10, 201), (30, 202), (50, 203)])
    assert re.findall(r"<h3>(\d+) errors", html) == ["90", "50", "30", "10"]


@pytest.mark.parametrize(
    ("others", "verdict"),
    [(range(5, 20), "No model is clearly"), (range(5, 60), "new is the most accurate")],
)
def test_the_best_model_is_named_only_if_its_lead_is_beyond_chance(others, verdict):
    subjects = [model("old", others), model("new", range(10))]
    _, old = standings([each.view for each in subjects])
    assert (old.wins, old.losses) == (5, len(others) - 5)
    assert old.p_value == pytest.approx(binomtest(5, len(others)).pvalue)
    assert ranking_sections(subjects)[0].findings[0].text.startswith(verdict)


def test_no_model_is_preferred_to_one_that_is_as_good():
    subjects = [model("a", range(10)), model("b", range(5, 17)), model("c", range(60))]
    assert ranking_sections(subjects)[0].findings[0].advice.startswith("Choose between a and b ")


def test_models_on_other_objects_are_not_ranked():
    assert ranking_sections([model("a", [1]), model("b", [1], objects=100)]) == []


@pytest.mark.parametrize("pictures", [{}, {0: "data:image/webp;base64,A"}])
def test_the_first_screen_says_how_to_get_the_pictures_that_it_lacks(pictures):
    view = View([[1.0]], logits=[[0, 1]], objects=["a.jpg"])
    sections = [section("failures", Finding("It fails.", stake=1, rows=[0]))]
    html = page("", "", [Chapter(None, sections, Subject(view, 0, 1, pictures=pictures))])
    assert (b"<code>--data</code>" in html) == (not pictures)


def test_a_picture_is_stored_once_and_the_last_ones_give_way_to_the_size_limit():
    pictures = [f"data:image/webp;base64,{letter * 4_000_000}" for letter in "ABACDE"]
    body = Markup("".join(f'<img data-picture="{each}">' for each in pictures))
    html = page("", "", [Chapter(None, [Section("a", "A", body)])]).decode()
    assert len(html) < 15_000_000
    assert [html.count(f"base64,{letter}") for letter in "ABCDE"] == [1, 1, 1, 0, 0]
    assert re.findall(r'<img data-picture="(\d)"', html) == list("010234")


def test_the_terminal_ends_with_findings_and_warnings_as_plain_text(capsys):
    warnings = [{"code": "odd", "message": "[red]Odd\x1b[2J."}]
    finding = {"model": "a", "text": "It fails.", "sureness": "", "advice": "Mend it."}
    print_closing(
        {"findings": [finding], "models": [{"name": "a"}, {"name": "b", "warnings": warnings}]}
    )
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err == "\n1. a: It fails.\n   Mend it.\n\nwarning: b: [red]Odd [2J.\n"


@pytest.mark.parametrize(("stake", "expected"), [(14, ["slice"]), (90, ["confusion", "slice"])])
def test_a_confusion_gives_way_to_the_slice_that_accounts_for_most_of_it(stake, expected):
    confusion = Finding("confusion", stake=stake, rows=range(6))
    group = Finding("slice", stake=12, rows=range(6), covers=range(15))
    assert opening(section("failures", confusion, group)) == expected


def test_findings_about_the_same_errors_leave_room_for_one_about_others():
    same = [Finding(f"same {at}", stake=90 - at, covers=range(at, 100 + at)) for at in range(6)]
    other = Finding("other", stake=20, covers=range(200, 230))
    shown = opening(section("failures", *same, other))
    assert (len(shown), shown[0], shown[-1]) == (5, "same 0", "other")


def test_the_terminal_gives_once_a_model_s_warning_that_the_job_repeats(capsys):
    models = [{"name": "a"}, {"name": "b", "warnings": [{"message": "Odd."}]}]
    print_closing({"models": models, "warnings": [{"message": "b: Odd."}]})
    assert capsys.readouterr().err == "warning: b: Odd.\n"


def test_the_terminal_gives_the_same_advice_once(capsys):
    finding = {"model": "a", "text": "It fails.", "sureness": "", "advice": "Mend it."}
    print_closing({"findings": [finding, finding]})
    printed = capsys.readouterr().err
    assert printed.count("Mend it.") == printed.count("The same advice as for finding 1.") == 1
