from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conceptviews import Context
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.formats.registry import read_context
from conceptviews_shared.fca.labels import label_lines
from conceptviews_shared.fca.layout import route
from conceptviews_shared.fca.svg import to_svg
from tests.support import plain_fca as plain
from tests.support.plain_fca import context_of, contexts, dichotomic


def crossings(diagram):
    points = [complex(node.x, node.y) for node in diagram.nodes]

    def parts(edge, other):
        start, end = (points[node] for node in edge)
        a, b = (((points[node] - start) * (end - start).conjugate()).imag for node in other)
        return a * b < 0

    return sum(parts(a, b) and parts(b, a) for a, b in combinations(diagram.edges, 2))


def written(side):
    return " ".join(side.label)


@settings(max_examples=25)
@given(contexts(short=4, long=range(7)))
def test_a_diagram_has_each_cover_pointing_down_and_each_name_once(context):
    diagram = line_diagram(context)
    nodes = diagram.nodes
    extents = [frozenset(map(context.objects.index, node.extent.names)) for node in nodes]
    drawn = {(extents[a], extents[b]) for a, b in diagram.edges}
    assert (diagram.selection, drawn) == ("all", plain.covers(plain.extents(context)))
    assert all(nodes[upper].y < nodes[lower].y for upper, lower in diagram.edges)
    sides = [side for node in nodes for side in (node.extent, node.intent)]
    labels = [name for side in sides if side.label for name in written(side).split(", ")]
    assert sorted(labels) == sorted(context.objects + context.attributes)


def test_a_planar_lattice_is_drawn_with_no_crossing():
    intervals = np.hstack([np.tri(5, dtype=bool), np.tri(5, dtype=bool).T])
    assert crossings(line_diagram(context_of(intervals[[3, 0, 4, 2, 1]]))) == 0


@pytest.mark.parametrize(("file", "most"), [("livingbeings_en.cxt", 10), ("tealady.cxt", 200)])
def test_known_lattices_are_drawn_whole_with_few_crossings(reference, file, most):
    diagram = line_diagram(read_context(reference / "contexts" / file, file))
    assert diagram.selection == "all"
    assert crossings(diagram) <= most


def test_a_large_lattice_shows_its_most_stable_concepts_and_says_so():
    diagram = line_diagram(dichotomic(16), max_nodes=20)
    assert len(diagram.nodes) == 20
    assert sorted(node.intent.size for node in diagram.nodes)[:2] == [0, 1]
    assert min(node.extent.size for node in diagram.nodes) > 30
    assert all(node.extent.label[0] == f"({node.extent.size})" for node in diagram.nodes)
    assert len({node.y for node in diagram.nodes if node.intent.size == 1}) == 1
    shown = "".join(ElementTree.fromstring(to_svg(diagram)).itertext())
    assert "the 20 most stable of 140,507 concepts" in shown


def test_an_iceberg_above_all_concepts_is_an_empty_picture():
    svg = ElementTree.fromstring(to_svg(line_diagram(dichotomic(2), min_support=500)))
    assert "support of 500 or more: 0" in "".join(svg.itertext())


def test_names_stay_text_in_svg():
    names = ["<script>a</script>", '"&amp;', "bell\x07"]
    svg = ElementTree.fromstring(to_svg(line_diagram(FormalContext(names, "xyz", np.eye(3)))))
    texts = {each.text for each in svg.iterfind(".//{*}text")}
    assert texts == {"<script>a</script>", '"&amp;', "bell\ufffd", *"xyz"}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("Fleisch(Gruppierung)", ["Fleisch", "(Gruppierung)"]),
        ("American_Staffordshire_terrier", ["American_", "Staffordshire_", "terrier"]),
        ("GermanShorthairedPointer", ["GermanShorthaired", "Pointer"]),
        ("an electroencephalograph", ["an", "electroencephalograph"]),
    ],
)
def test_a_name_breaks_only_between_its_words(name, lines):
    assert label_lines([name], 1, 3) == lines


def test_names_in_one_label_are_told_apart():
    assert label_lines(["sea lion", "black and tan coonhound"], 2, 5)[0] == "sea lion,"
    assert label_lines(["tench, Tinca", "eel"], 2, 5) == ["tench, Tinca;", "eel"]


def test_long_names_are_shortened_to_what_tells_them_apart():
    filler = "and so on " * 30
    names = [f"{filler}{a} {filler}{b} {filler}" for a in ("cat", "dog") for b in ("red", "blue")]
    nodes = line_diagram(FormalContext(names, "wxyz", np.eye(4))).nodes
    labels = {written(node.extent) for node in nodes} - {""}
    assert len(labels) == 4
    assert max(map(len, labels)) < 60


def test_names_without_room_are_counted_and_explained_or_all_written():
    names = [f"animal number {number}" for number in range(200)]
    lattice = Context(names, ["alive"], np.ones((200, 1))).lattice()
    abridged, whole = (
        [text.text.rstrip(",") for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
        for svg in (lattice.to_svg(), lattice.to_svg(all_names=True))
    )
    assert abridged[1:6] == [*names[:4], "+196"]
    assert abridged[6].startswith("+N counts the names")
    assert whole == ["alive", *names]


def nearest_approach(corners, points):
    """By walking the line in steps of under a pixel."""
    return min(np.abs(np.linspace(a, b, 2000) - points).min() for a, b in pairwise(corners))


@given(st.integers(0, 2**32 - 1))
def test_an_edge_keeps_off_the_nodes_of_crowded_layers(seed):
    random = np.random.default_rng(seed)
    nodes = (random.choice([32, 33, 45], (4, 20)).cumsum(axis=1) + 50j * np.c_[:4]).ravel()
    upper, lower = nodes[random.integers(20)], nodes[random.integers(20, 80)]
    corners = route(upper, lower, nodes)
    assert (corners[0], corners[-1]) == (upper, lower)
    assert (np.diff(np.imag(corners)) > 0).all()
    assert nearest_approach(corners, np.setdiff1d(nodes, [upper, lower])[:, None]) > 9


def test_no_edge_of_a_crowded_diagram_runs_through_a_node(reference):
    diagram = line_diagram(read_context(reference / "contexts/bob-ross.cxt", "bob-ross.cxt"))
    places = np.array([complex(node.x, node.y) for node in diagram.nodes])
    paths = ElementTree.fromstring(to_svg(diagram)).iterfind(".//*[@class='edge']")
    for ends, path in zip(diagram.edges, paths, strict=True):
        corners = [complex(*map(int, each.split())) for each in path.get("d")[1:].split("L")]
        assert nearest_approach(corners, np.delete(places, ends)[:, None]) > 9
