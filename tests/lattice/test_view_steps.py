import numpy as np
import pytest

from conceptviews.lattice.steps import check_zoom
from conceptviews.lattice.survey import shuffled
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.formats.registry import read_context
from conceptviews_shared.views.symbolic import SymbolicView
from tests.support import plain_fca as plain
from tests.support.view_lattices import class_view, study


def fruits(reference, name):
    with np.load(reference / "views" / f"{name}.npz") as file:
        return class_view(file["weights"], file["classes"].tolist())


def normal(classes, neurons):
    return np.random.default_rng(0).normal(size=(classes, neurons))


@pytest.mark.parametrize(
    ("name", "counts"), [("fruits16", [85_188, 3_944, 32]), ("fruits32", [2_815_510, 110_288, 64])]
)
def test_the_fruit_views_have_their_reference_counts(reference, tmp_path, name, counts):
    assert list(study(fruits(reference, name), tmp_path).figures().values())[:4] == [*counts, True]


def test_the_zoom_on_cherry_and_plum_has_its_reference_counts(reference, tmp_path):
    lattice = study(fruits(reference, "fruits16"), tmp_path, zoom=["cherry_1", "Plum"])
    assert lattice.zoom.classes == ["Cherry 1", "Plum"]
    assert lattice.zoom.shared == [[523, 16], [16, 32]]
    (cherry, both), (_, plum) = ([each.value for each in row] for row in lattice.zoom.random)
    assert both <= min(cherry, plum) <= 32 < cherry != 523
    assert 130_000 < lattice.survey.concepts.random.value < 150_000


def test_a_zoom_counts_and_draws_the_concepts_that_hold_its_classes(tmp_path):
    view = class_view(normal(12, 7))
    extents = plain.extents(plain.context_of(view.weights > 0))
    zoom = study(view, tmp_path, zoom=["class 3", "class 7"]).zoom
    assert zoom.shared == [[sum({a, b} <= e for e in extents) for b in (3, 7)] for a in (3, 7)]
    drawn = {
        frozenset(map(view.classes.index, node.extent.names)): [
            [3, 7][at] for at in node.highlights
        ]
        for node in zoom.diagram.nodes
    }
    assert drawn == {extent: sorted(extent & {3, 7}) for extent in extents if extent & {3, 7}}


def test_with_no_choice_the_zoom_is_on_the_classes_that_differ_least(tmp_path):
    weights = normal(20, 30)
    weights[11], weights[5] = weights[2], weights[17] * np.append(-1, np.ones(29))
    zoom = study(class_view(weights), tmp_path).zoom
    assert zoom.classes == ["class 2", "class 11", "class 5", "class 17"]
    assert (zoom.requested, zoom.differences[0][1], zoom.differences[2][3]) == (False, 0, 1)


def test_a_wide_view_still_gets_irreducibles_an_iceberg_and_a_zoom(tmp_path):
    weights = normal(200, 150)
    weights[9, :140] = weights[4, :140]
    lattice = study(class_view(weights), tmp_path, zoom=["class 4"], budget=200_000)
    survey = lattice.survey
    assert (lattice.figures()["complete"], survey.meet_irreducibles.view.value) == (False, 300)
    level = next(each for each in survey.icebergs if each.min_support == 100)
    assert level.concepts.view.value == 1 + ((weights > 0).sum(axis=0) >= 100).sum()
    assert min(node.extent.size for node in survey.diagram.nodes) >= survey.diagram.min_support > 0
    assert (lattice.zoom.neighbors[0], len(lattice.zoom.neighbors)) == ("class 9", 15)


def test_a_graded_view_is_counted_and_saved_on_its_own_scale(tmp_path):
    levels = np.random.default_rng(0).integers(4, size=(6, 5), dtype=np.uint8)
    graded = SymbolicView("graded", levels, levels, levels=4)
    survey = study(class_view(levels - 1.5), tmp_path, graded).survey
    saved = read_context(tmp_path / "classes.cxt", "classes.cxt")
    assert np.array_equal(saved.incidence, graded.incidence(levels))
    assert survey.concepts.view.value == len(plain.extents(saved))
    assert (survey.scale, survey.drawn_scale) == ("graded", "dichotomic")


@pytest.mark.parametrize("weights", [[[1.0]], [[1.0], [-1.0]], np.zeros((3, 4))])
def test_the_smallest_views_have_a_lattice_too(tmp_path, weights):
    lattice = study(class_view(weights), tmp_path)
    signs = np.array(weights) > 0
    expected = plain.extents(plain.context_of(np.hstack([signs, ~signs])))
    assert lattice.figures()["concepts"] == len(expected)


def test_a_name_need_fit_only_one_model(tmp_path):
    views = [class_view(normal(2, 3), names) for names in (["cat", "dog"], ["Plum", "Pear"])]
    check_zoom.function(views, ["plum", "cat"])
    with pytest.raises(BadInput, match="no class is named 'Plumm'; the nearest is 'Plum'"):
        check_zoom.function(views, ["Plumm"])
    lattice = study(views[0], tmp_path, zoom=["plum", "cat"])
    assert (lattice.zoom.classes, [each.code for each in lattice.notices]) == (["cat"], ["zoom"])


def test_a_name_that_two_classes_have_chooses_both(tmp_path):
    view = class_view(normal(3, 4), ["crane", "owl", "crane"])
    assert study(view, tmp_path, zoom=["crane"]).zoom.classes == ["crane", "crane (2)"]


def test_the_baseline_keeps_each_neuron_and_the_spared_classes():
    weights = normal(30, 5)
    random = shuffled(weights, 0, spared=[2])
    assert np.array_equal(np.sort(random, axis=0), np.sort(weights, axis=0))
    assert (random == weights).all(axis=1).nonzero()[0].tolist() == [2]


def test_a_class_is_also_found_by_the_folder_of_its_images(tmp_path):
    view = class_view(normal(2, 4), ["tench", "goldfish"])
    view = view.replace(labels=np.arange(2), objects=("n01440764/a.jpg", "n01443537/b.jpg"))
    assert study(view, tmp_path, zoom=["n01443537"]).zoom.classes == ["goldfish"]
