import csv
import io
import json
import random
import re
from itertools import compress

import numpy as np
import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.concepts import find_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.covers import covering_pairs
from conceptviews_shared.fca.formats import cross_table
from conceptviews_shared.fca.formats.listings import basis_file, lattice_file
from conceptviews_shared.fca.formats.registry import WRITERS, read_context
from conceptviews_shared.fca.formats.source import Source
from conceptviews_shared.fca.implications import canonical_basis

CXT = "B\n\n3\n2\n\nduck\nowl\nworm\nflies\nswims\nXX\nX.\n..\n"
CEX = """<?xml version="1.0" encoding="UTF-8"?>
<ConceptualSystem><Contexts><Context><Attributes>
<Attribute Identifier="7"><Name>flies</Name></Attribute>
<Attribute Identifier="3"><Name>swims</Name></Attribute></Attributes><Objects>
<Object><Name>duck</Name><Intent><HasAttribute AttributeIdentifier="3"/>
<HasAttribute AttributeIdentifier="7"/></Intent></Object>
<Object><Name>owl</Name><Intent><HasAttribute AttributeIdentifier="7"/></Intent></Object>
<Object><Name>worm</Name><Intent/></Object></Objects></Context></Contexts></ConceptualSystem>"""
JSON = """{"attributes": ["flies", "swims"], "adjacency-list": [
{"object": "duck", "attributes": ["swims", "flies"]},
{"object": "owl", "attributes": ["flies"]}, {"object": "worm", "attributes": []}]}"""
CROSSES = [[True, True], [True, False], [False, False]]
ODD = FormalContext(
    ["=1+1", 'a "b", c', "</svg>&amp;", "5"],
    ["+high", "é|{x}", "back\\", "5"],
    np.eye(4, dtype=bool),
)


@pytest.fixture
def read(tmp_path):
    def read_saved(name, content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_context(tmp_path / "file", name)

    return read_saved


def test_every_reference_context_has_its_counts(reference):
    with (reference / "contexts" / "counts.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) > 30
    for row in rows:
        context = read_context(reference / "contexts" / row["file"], row["file"])
        found = find_concepts(context)
        expected = [int(row[column]) for column in ("objects", "attributes", "concepts")]
        assert [*context.shape, len(found)] == expected, row["file"]
        if row["covers"]:
            assert len(covering_pairs(found)) == int(row["covers"]), row["file"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.cxt", CXT),
        ("A.CTX", CXT.replace("X", "x").replace("\n", " \r\n")),
        ("a.cxt", CXT.replace("\n\n", "\n").rstrip()),
        ("a.cxt", CXT.replace("B\n", "B\nanimals")),
        ("a.cxt", CXT.replace("B\n", "B\n2024")),
        ("a.cxt", CXT.encode("utf-16")),
        ("a.csv", ",flies,swims\nduck,X,x\nowl,X,\nworm,,\n"),
        ("a.csv", "Animals\n\nname;flies;swims\nduck;1,0;yes\n;;\nowl;TRUE;0\nworm;no;False\n"),
        ("a.tsv", "\tflies\tswims\nduck\t×\t×\nowl\t×\t.\nworm\t-\t-\n"),
        ("a.cex", CEX),
        ("a.cex", re.sub(r"(?s)(<Attributes>.*</Attributes>)(.*</Objects>)", r"\2\1", CEX)),
        ("a.json", JSON),
    ],
)
def test_a_context_is_the_same_however_it_is_saved(read, name, content):
    context = read(name, content)
    assert (context.objects, context.attributes) == (("duck", "owl", "worm"), ("flies", "swims"))
    assert context.incidence.tolist() == CROSSES


@pytest.mark.parametrize(
    ("suffix", "cross", "stray", "line"),
    [("cxt", b"X\n", b"2\n", 4305), ("csv", b"1\r\n", b"2\r\n", 2001)],
)
def test_a_long_table_is_read_and_checked_to_its_last_cell(read, suffix, cross, stray, line):
    cells = np.random.default_rng(0).random((2000, 300)) < 0.1
    cells[-1, -1] = True
    content = WRITERS[suffix](FormalContext(range(2000), map("a{}".format, range(300)), cells))
    assert np.array_equal(read(f"a.{suffix}", content).incidence, cells)
    with pytest.raises(BadInput, match=f"line {line}: .*'2'"):
        read(f"a.{suffix}", content.removesuffix(cross) + stray)


def test_a_table_saved_without_its_index_keeps_its_first_attribute(read):
    context = read("a.csv", "flies,swims\n1,1\n1,0\n0,0\n")
    assert (context.attributes, context.incidence.tolist()) == (("flies", "swims"), CROSSES)


def test_transactions_number_their_objects_and_sort_their_items(read):
    context = read("a.dat", "# shop\n10 2 2\n\n2\t\n")
    assert (context.objects, context.attributes) == (("1", "2"), ("2", "10"))
    assert context.incidence.tolist() == CROSSES[:2]


@pytest.mark.parametrize("text", ["2,10\r2;\r", "2\xa010\r\n  # 5 é\r\n 2", "010\x0b2\n2"])
def test_transactions_may_be_typed_in_many_ways(read, text):
    assert read("a.dat", text).incidence.tolist() == CROSSES[:2]


def test_transactions_take_room_for_their_items_alone(read):
    context = read("a.dat", "\n".join(f"{7 * row} 3" for row in range(100_000)))
    assert context.shape == (100_000, 100_001)
    assert list(compress(context.attributes, context.intent_of(np.array([99_999])))) == [
        "3",
        "699993",
    ]
    with pytest.raises(BadInput, match="all 100,001 × 100,000 cells"):
        WRITERS["cxt"](context)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.cxt", " \n", "a.cxt: the file is empty"),
        ("a.cxt", CXT[2:], "line 2: expected 'B'"),
        ("a.cxt", "B\n", "line 1: expected the numbers of objects"),
        ("a.cxt", CXT.replace("3", "three"), "line 3: expected the numbers.*'three'"),
        ("a.cxt", CXT.replace("2", "-2"), "line 4: expected the numbers.*'-2'"),
        ("a.cxt", CXT.replace("X.", "X?"), r"line 12: the row of 'owl' has '\?'"),
        ("a.cxt", CXT.replace("X.", "X.."), "line 12: the row of 'owl' has 3 cells"),
        ("a.cxt", CXT[:-3], "line 12: the file ends here"),
        ("a.cxt", CXT + "XX\n", "line 14: the file goes on here"),
        ("a.cxt", "B\n\n999999999\n999999999\n", "line 4: the file ends here"),
        ("a.csv", ",a,b\ng,1,0\nh,0,2\n", "line 3: '2' under 'b' is neither"),
        ("a.csv", ",a,b\ng,1,0,1\n", "line 2: 4 cells"),
        ("a.csv", ",a,b\ng,1,0\nh,0\n", "line 3: the row ends before 'b'"),
        ("a.csv", "1,0,0\n0,1,1\n", "line 1: expected the attributes' names"),
        ("a.csv", ",a,b\n", "line 1: expected a header"),
        ("a.dat", "1 2\n3 milk\n", "line 2: an item is a whole number, but found 'milk'"),
        ("a.dat", "1 2\n\n3 -1\n", "line 3: an item is a whole number, but found '-1'"),
        ("a.dat", "1 2\n3 " + "9" * 25, "line 2: an item is a whole number, but found '999"),
        ("a.dat", "1 2.5\n", "line 1: an item is a whole number, but found '2.5'"),
        ("a.cex", CEX[:-30], "line 8: this is not XML"),
        ("a.cex", CEX.replace('teIdentifier="3', 'teIdentifier="4'), "'duck' has the unknown"),
        ("a.cex", CEX.replace("<Attributes>", "<HasAttribute/><Attributes>"), "line 2: .* no <Obj"),
        ("a.cex", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "line 1: .* no DOCTYPE"),
        ("a.cex", CEX.replace('ute Identifier="3', 'ute Identifier="7'), "line 4: two attributes"),
        ("a.cex", CEX.replace("<Contexts>", "<Contexts><Context/>"), "but the file has more"),
        ("a.cex", "<html/>", "expected one <Context>"),
        ("a.json", JSON[:-3], "truncated"),
        ("a.json", '{"a": ' + "[" * 10**5, "no conexp-clj context"),
        ("a.json", '{"attributes": []}', "adjacency-list"),
        (
            "a.json",
            JSON.replace('["flies"]', '["sings"]'),
            "'owl' has the unknown attribute 'sings'",
        ),
        ("a.png", CXT, "ends in one of .cxt"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_context_gets_its_line_and_the_cause(read, name, content, message):
    with pytest.raises(BadInput, match=message) as refusal:
        read(name, content)
    assert str(refusal.value).startswith(name)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_written_context_reads_back_the_same(read, suffix):
    context = read(f"a.{suffix}", WRITERS[suffix](ODD))
    assert (context.objects, context.attributes) == (ODD.objects, ODD.attributes)
    assert np.array_equal(context.incidence, ODD.incidence)


def listed(suffix):
    found = find_concepts(ODD)
    return b"".join(lattice_file(suffix, found, covering_pairs(found)))


def test_json_lists_each_concept_with_its_upper_neighbours():
    written = json.loads(listed("json"))
    top, *atoms, bottom = written["concepts"]
    assert (written["format"], top["extent"], bottom["extent"]) == (1, list(ODD.objects), [])
    pairs = {(*atom["extent"], *atom["intent"], *atom["upper_neighbors"]) for atom in atoms}
    assert pairs == {(g, m, 0) for g, m in zip(ODD.objects, ODD.attributes, strict=True)}
    assert bottom["upper_neighbors"] == [1, 2, 3, 4]


def test_no_cell_of_any_csv_is_a_formula():
    basis = b"".join(basis_file("csv", canonical_basis(ODD)))
    for written in (listed("csv"), WRITERS["csv"](ODD), basis):
        cells = [cell for row in csv.reader(io.StringIO(written.decode())) for cell in row]
        assert any(cell.startswith("'+high") for cell in cells)
        assert not any(cell.startswith(("=", "+")) for cell in cells)


def test_names_stay_text_in_dot():
    dot = listed("dot").decode()
    labels = re.findall(r'^  c\d \[label="((?:[^"\\]|\\.)*)"\]$', dot, re.MULTILINE)
    assert (len(labels), dot.count("->")) == (6, 8)
    assert {r"{é\|\{x\}|a \"b\", c}", r"{back\\|\</svg\>&amp;amp;}"} < set(labels)


def read_with_notices(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    context = read_context(path, "t.csv", (said := []).append)
    return list(context.objects), list(context.attributes), context.incidence.tolist(), said


@pytest.mark.parametrize(
    "text",
    [
        '"flies","swims"\n"duck",1,1\n"owl",1,0\n"worm",0,0\n',
        ",flies,swims\nduck,1E+00,1.00E+00\nowl,1.000e+00,0E+00\nworm,0,0\n",
        "flies,swims,animal\nx,x,duck\nx,,owl\n,,worm\n",
        ",flies,animal,swims\n0,1,duck,1\n1,1,owl,0\n2,0,worm,0\n",
    ],
)
def test_cross_tables_as_r_pandas_and_spreadsheets_write_them(tmp_path, text):
    expected = (["duck", "owl", "worm"], ["flies", "swims"], CROSSES)
    assert read_with_notices(tmp_path, text)[:3] == expected


@pytest.mark.parametrize(
    ("text", "objects", "notice"),
    [
        ("a,b,c\nx,,x\n,,\nx,x,\n", ["1", "2"], "empty rows are left out (line 3)"),
        (",a,b,c\n,-,-,-\ng,x,,x\n", ["", "g"], "without a name count as objects (line 2)"),
    ],
)
def test_an_empty_row_and_a_nameless_one_draw_a_notice(tmp_path, text, objects, notice):
    found, _, _, [said] = read_with_notices(tmp_path, text)
    assert (found, notice in said) == (objects, True)


def long_table(seed):
    """The lines of a table in one of many usual styles, their separator, and its crosses."""
    choice = random.Random(seed).choice
    flags = np.random.default_rng(seed).random((260, choice([3, 9, 40]))) < choice([0.03, 0.5])
    flags[:, 0] |= ~flags.any(axis=1)
    marks = choice([("0", "1"), ("", "x"), ("False", "True"), ("0.000000", "1.000000"), ("-", "✓")])
    separator, name = choice(",;\t"), choice([None, "{}", "grün {}", '"row {}"'])
    rows = [[marks[cell] for cell in row] for row in flags.tolist()]
    header = [f"m{at}" for at in range(flags.shape[1])]
    if name:
        header, rows = ["", *header], [[name.format(at), *row] for at, row in enumerate(rows)]
    return [separator.join(row) for row in [header, *rows]], separator, flags


@pytest.mark.parametrize("seed", range(60))
def test_a_long_table_of_plain_rows_is_read_from_its_bytes(tmp_path, seed):
    lines, _, flags = long_table(seed)
    choice = random.Random(-seed).choice
    end = choice(["\n", "\r\n"])
    text = choice(["", f"A survey{end}{end}"]) + end.join(lines) + end * choice([0, 1, 3])
    (path := tmp_path / "a.csv").write_bytes(text.encode(choice(["utf-8", "utf-8-sig"])))
    context = cross_table._read_in_place(Source(path, path.name))
    assert np.array_equal(context.incidence, flags)
    assert context.objects[-1] in ("259", "260", "grün 259", "row 259")


ACCIDENTS = [
    lambda line, mark: "",
    lambda line, mark: mark * line.count(mark),
    lambda line, mark: "# a remark" + mark * line.count(mark),
    lambda line, mark: line + mark,
    lambda line, mark: line + mark + "1",
    lambda line, mark: line.rpartition(mark)[0],
    lambda line, mark: line.rpartition(mark)[0] + mark,
    lambda line, mark: line.rpartition(mark)[0] + mark + "maybe",
    lambda line, mark: line.rpartition(mark)[0] + mark + '"1"',
    lambda line, mark: line[line.index(mark) :],
    lambda line, mark: f'"a{mark} b"' + line[line.index(mark) :],
    lambda line, mark: '"two\nlines"' + line[line.index(mark) :],
    lambda line, mark: '"open' + line[line.index(mark) :],
    lambda line, mark: "'=1+1" + line[line.index(mark) :],
    lambda line, mark: f"{line}\r{line}",
    lambda line, mark: line.replace(mark, f" {mark} "),
]


@pytest.mark.parametrize("accident", range(len(ACCIDENTS)))
def test_a_long_table_with_an_odd_row_reads_as_it_does_row_by_row(tmp_path, monkeypatch, accident):
    def outcome():
        notices = []
        try:
            context = read_context(path, path.name, notices.append)
        except BadInput as error:
            return str(error)
        return context.objects, context.attributes, context.incidence.tolist(), notices

    for seed in range(12):
        lines, separator, _ = long_table(100 * accident + seed)
        at = [1, 30, 230, -1][seed % 4]
        lines[at] = ACCIDENTS[accident](lines[at], separator)
        (path := tmp_path / "a.csv").write_bytes("\n".join(lines).encode())
        quick = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(cross_table, "_read_in_place", lambda source: None)
            assert outcome() == quick


def test_a_table_of_names_alone_has_no_attributes(read):
    with pytest.warns(UserWarning, match="is taken to name the objects"):
        context = read("a.csv", ",name\n0,duck\n1,owl\n")
    assert (context.objects, context.attributes) == (("duck", "owl"), ())


def test_more_spellings_than_can_be_numbered_are_refused(read):
    rows = "".join(f"g{at},1.{'0' * at},0\n" for at in range(300))
    with pytest.raises(BadInput, match="spelled in 127 ways or more"):
        read("a.csv", f",a,b\n{rows}")


def test_a_saved_diagrams_intents_belong_to_no_object(read):
    figure = '<Lattices><Intent><HasAttribute AttributeIdentifier="7"/></Intent></Lattices>'
    context = read("a.cex", CEX.replace("</Contexts>", f"</Contexts>{figure}"))
    assert context.incidence.tolist() == CROSSES


def test_a_number_in_json_is_the_same_name_as_its_text(read):
    entries = [{"object": 1, "attributes": [7, "7"]}, {"object": "b", "attributes": ["7", 0.5]}]
    context = read("a.json", json.dumps({"adjacency-list": entries}))
    assert (context.objects, context.attributes) == (("1", "b"), ("7", "0.5"))
    assert context.incidence.tolist() == [[True, False], [True, True]]


def test_json_takes_room_for_its_crosses_alone(read):
    entries = [{"object": at, "attributes": [at, at // 2]} for at in range(20_000)]
    context = read("a.json", json.dumps({"adjacency-list": entries}))
    assert context.shape == (20_000, 20_000)
    assert np.flatnonzero(context.intent_of(np.array([9]))).tolist() == [4, 9]
    written = json.loads(WRITERS["json"](context))["adjacency-list"]
    assert written[9] == {"object": "9", "attributes": ["4", "9"]}
