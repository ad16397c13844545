from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.formats.registry import read_context
from conceptviews_shared.fca.labels import label_lines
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
    labels = [name for side in sides for line in side.label for name in line.split(", ")]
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


def test_a_name_too_long_for_its_label_is_cut_short_and_not_dropped():
    assert label_lines(["very " * 40, "other"], 2, 3)[1:] == ["very very very…", "other"]
