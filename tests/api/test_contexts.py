import json
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import sparse

from conceptviews import BadInput, Context
from tests.support.plain_fca import contexts, dichotomic


@pytest.fixture
def animals():
    crosses = [[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 1, 0]]
    return Context(["duck", "owl", "pike", "carp"], ["flies", "swims", "feathers"], crosses)


def public(formal):
    return Context(formal.objects, formal.attributes, formal.incidence)


def test_derivation_takes_a_name_or_several(animals):
    assert animals.intent(["duck", "owl"]) == ("flies", "feathers")
    assert animals.extent("swims") == ("duck", "pike", "carp")
    assert animals.extent([]) == animals.objects
    with pytest.raises(BadInput, match="no attribute is named 'swim'; the nearest is 'swims'"):
        animals.extent("swim")


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_what_its_dense_table_gives(animals, kind):
    context = Context(animals.objects, animals.attributes, kind(animals.incidence.astype(float)))
    assert context.incidence.tolist() == animals.incidence.tolist()
    assert context.canonical_basis() == animals.canonical_basis()
    assert context.lattice().to_svg() == animals.lattice().to_svg()
    assert context.lattice().stability.tolist() == animals.lattice().stability.tolist()
    assert context.reduced().to_pandas().equals(animals.reduced().to_pandas())
    owl, same = context.concept(objects="owl"), animals.concept(objects="owl")
    assert repr([owl.lower_neighbors, owl.upper_neighbors]) == repr(
        [same.lower_neighbors, same.upper_neighbors]
    )


def test_a_sparse_matrix_may_store_zeros_but_no_counts():
    matrix = sparse.csr_array(([1, 0, 1], [1, 0, 1], [0, 2, 3]), (2, 2))
    assert Context("gh", "mn", matrix).intent("g") == ("n",)
    assert matrix.nnz == 3
    with pytest.raises(BadInput, match="'h' has '2' under 'n'"):
        Context("gh", "mn", matrix * np.array([[1], [2]]))


def test_a_sparse_context_of_ten_billion_cells_is_counted_and_shown():
    context = Context(range(100_000), range(100_000), sparse.eye_array(100_000))
    assert context.count_concepts() == 100_002
    assert context.extent(99_999) == ("99999",)
    assert "100,000 objects" in context._repr_html_()


@settings(max_examples=25)
@given(contexts(short=4, long=range(6)))
def test_neighbours_meets_and_joins_agree_with_the_order(formal):
    lattice = public(formal).lattice()
    concepts = list(lattice)
    covers = {(concepts[upper], concepts[lower]) for upper, lower in lattice.covers}
    assert covers == {(each, below) for each in concepts for below in each.lower_neighbors}
    assert covers == {(above, each) for each in concepts for above in each.upper_neighbors}
    assert (lattice[0], lattice[-1]) == (lattice.top, lattice.bottom)
    for a, b in pairwise(concepts):
        assert a & b == next(each for each in concepts if each <= a and each <= b)
        assert a | b == next(each for each in concepts[::-1] if each >= a and each >= b)


def test_concepts_of_two_contexts_do_not_mix(animals):
    with pytest.raises(BadInput, match="one context"):
        animals.lattice().top & animals.clarified().lattice().top


def test_a_context_goes_to_pandas_and_comes_back(animals):
    back = Context.from_pandas(animals.to_pandas())
    assert back.to_pandas().equals(animals.to_pandas())
    assert animals.lattice(min_support=3).to_pandas().to_dict("list") == {
        "extent": [animals.objects, ("duck", "pike", "carp")],
        "intent": [(), ("swims",)],
        "support": [4, 3],
    }


def test_a_frame_may_hold_marks_numbers_and_gaps():
    columns = {"a": ["X", None], "b": [np.nan, 1.0], "c": pd.array([pd.NA, True]), "d": ["no", ""]}
    context = Context.from_pandas(pd.DataFrame(columns))
    assert (context.intent("0"), context.intent("1")) == (("a",), ("b", "c"))


@pytest.mark.parametrize(
    ("incidence", "message"),
    [([[1, 0.5]], "'g' has '0.5' under 'b'"), ([[1], [0]], "shape"), ([[1], [0, 1]], "length")],
)
def test_what_is_no_cross_table_is_refused(incidence, message):
    with pytest.raises(BadInput, match=message):
        Context(["g"], ["a", "b"], incidence)


def test_reducing_implications_and_stability(animals):
    assert animals.clarified().objects == ("duck", "owl", "pike")
    assert (animals.reduced().objects, animals.reduced().attributes) == (
        ("owl", "pike"),
        ("flies", "swims"),
    )
    rules = {(each.premise, each.conclusion, each.support) for each in animals.canonical_basis()}
    assert rules == {(("flies",), ("feathers",), 2), (("feathers",), ("flies",), 2)}
    lattice = animals.lattice()
    assert (
        dict(zip(lattice, lattice.stability, strict=True))[animals.concept(objects="pike")] == 0.75
    )


def test_a_lattice_past_its_budget_can_still_be_streamed_or_cut_to_an_iceberg():
    context = public(dichotomic(200))
    with pytest.raises(BadInput, match="Raise min_support, or raise budget"):
        context.count_concepts(budget=1000)
    assert context.lattice(min_support=131).top in islice(context.concepts(), 2)
    supported = int((context.incidence.sum(axis=0) >= 75).sum())
    assert context.count_concepts(min_support=75, budget=10_000) == supported + 1
    with pytest.raises(BadInput, match="a number of objects"):
        context.lattice(min_support=0.5)


@pytest.mark.parametrize("budget", [0, -1, 1.5, float("nan"), "many", None, 10**400])
def test_a_budget_is_a_positive_whole_number(animals, budget):
    assert animals.count_concepts(budget=1e6) == 4
    with pytest.raises(BadInput, match="budget: expected a whole number from 1"):
        animals.count_concepts(budget=budget)


def test_a_lattice_can_be_sliced(animals):
    lattice = animals.lattice()
    assert (lattice[1:], lattice[::-1], lattice[9:]) == (list(lattice)[1:], [*lattice][::-1], [])


def test_a_frame_with_numbered_rows_is_asked_by_number():
    context = Context.from_pandas(pd.DataFrame([[1, 0], [1, 1]]))
    assert (context.intent(0), context.extent([0, 1])) == (("0",), ("1",))


def test_stability_past_the_budget_does_not_suggest_an_iceberg():
    iceberg = public(dichotomic(10)).lattice(min_support=60, budget=10_000)
    with pytest.raises(BadInput, match=r"needs the whole lattice, .*\. Raise budget$"):
        _ = iceberg.stability


def test_files_are_written_by_their_suffix(animals, tmp_path):
    animals.write(tmp_path / "a.cxt")
    Context.read(tmp_path / "a.cxt").lattice().write(tmp_path / "a.json")
    assert len(json.loads((tmp_path / "a.json").read_text())["concepts"]) == 4
    with pytest.raises(BadInput, match="must end in"):
        animals.write(tmp_path / "a.pdf")


def test_a_notebook_shows_a_cross_table_and_a_diagram():
    context = Context(["<b>"], ["a"], [[True]])
    assert "<th>&lt;b&gt;</th>" in context._repr_html_()
    assert ">&lt;b&gt;</text>" in context.lattice()._repr_svg_()


@pytest.mark.parametrize("density", [0.004, 0.1])
def test_a_large_table_is_the_same_context_in_every_form(density, tmp_path):
    cells = np.random.default_rng(0).random((3000, 130)) < density
    cells[:, 64] = True  # A .dat file has no empty rows.
    names = range(1, 3001), range(130)
    lines = (" ".join(map(str, np.flatnonzero(row))) for row in cells)
    (tmp_path / "table.dat").write_text("\n".join(lines))
    given = cells.copy()
    forms = [given, np.asfortranarray(cells), cells.astype(">i4"), cells * 1.0, cells.tolist()]
    contexts = [Context(*names, form) for form in [*forms, sparse.coo_array(cells)]]
    contexts.append(Context.from_pandas(pd.DataFrame(cells * 1, *names)))
    for suffix in ("cxt", "csv"):
        contexts[0].write(tmp_path / f"table.{suffix}")
    contexts += map(Context.read, tmp_path.iterdir())
    given[:] = False

    frequent = {str(at) for at in np.flatnonzero(cells.sum(axis=0) >= 12)}
    intents = {concept.intent for concept in contexts[0].concepts(min_support=12)}
    assert set().union(*intents) == frequent
    for context in contexts:
        assert np.array_equal(context.incidence, cells)
        assert context.objects == tuple(map(str, names[0]))
        assert context.count_concepts(min_support=12) == len(intents)


FRAMES = {
    "words": lambda frame: frame.map(["No", " X"].__getitem__),
    "words and gaps": lambda frame: frame.map([None, "x"].__getitem__),
    "categories": lambda frame: frame.map(["", "x"].__getitem__).astype("category"),
    "several types": lambda frame: frame.astype({"a": bool, "b": float, "c": "Int8"}),
    "nullable": lambda frame: frame.astype("boolean").where(frame == 1),
    "Arrow": lambda frame: frame.astype(bool).astype("bool[pyarrow]"),
    "sparse with gaps": lambda frame: frame.where(frame == 1).astype("Sparse[float]"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_data_frame_is_the_same_context_whatever_its_columns_types(kind):
    cells = np.random.default_rng(0).integers(2, size=(40, 3))
    frame = FRAMES[kind](pd.DataFrame(cells, columns=list("abc")))
    before = frame.copy()
    assert np.array_equal(Context.from_pandas(frame).incidence, cells)
    assert frame.equals(before)
    frame["d"] = ["x"] * 39 + ["maybe"]
    with pytest.raises(BadInput, match="'39' has 'maybe' under 'd'"):
        Context.from_pandas(frame)


@pytest.mark.parametrize("cell", [None, {"x"}])
def test_an_object_that_says_neither_yes_nor_no_is_refused(cell):
    with pytest.raises(BadInput, match="neither yes nor no"):
        Context("g", "ab", [["x", cell]])


@pytest.mark.parametrize("cell", [2, -1, 256, 0.5, np.nan])
@pytest.mark.parametrize("form", [list, np.array])
def test_a_number_other_than_0_or_1_is_refused_with_its_place(cell, form):
    with pytest.raises(BadInput, match=f"'8' has '{cell}' under 'a'"):
        Context([7, 8], ["a", "b"], form([[0, 1], [cell, 1]]))


@pytest.mark.parametrize("stray", [0.5, -1, np.nan])
@pytest.mark.parametrize("order", "CF")
def test_a_float_that_is_neither_yes_nor_no_is_named_in_either_memory_order(stray, order):
    cells = np.array([[0, 1, 0], [1, 0, stray]], order=order)
    with pytest.raises(BadInput, match=r"'h' has .* under 'c'"):
        Context("gh", "abc", cells)
    assert Context("gh", "ab", cells[:, :2]).incidence.tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [np.int8, np.uint64, np.float32, object])
def test_a_long_table_is_checked_to_its_last_cell_however_it_lies_in_memory(kind, order):
    flags = np.random.default_rng(0).random((1500, 200)) < 0.02
    cells, names = np.asarray(flags.astype(int), kind, order), (range(1500), range(200))
    assert np.array_equal(Context(*names, cells).incidence, flags)
    cells[-1, -2] = 2
    with pytest.raises(BadInput, match=r"'1499' has '2(\.0)?' under '198'"):
        Context(*names, cells)


@pytest.mark.parametrize("kind", ["string[pyarrow]", "string[python]", "category", object])
@pytest.mark.parametrize(
    "marks", [("", "x"), ("n", "y"), ("no", "yes"), ("0.0000000", "1.0000000")]
)
def test_a_frame_of_words_may_be_cut_masked_and_joined(kind, marks):
    flags, gaps = np.random.default_rng(0).random((2, 300, 4)) < 0.2
    words = np.where(gaps, np.arange(300).astype(str)[:, None], np.array(marks)[flags * 1])
    frame = pd.DataFrame(words).astype(kind).mask(gaps)
    rows = np.r_[150:300, 7:100]
    joined = pd.concat([frame.iloc[150:], frame.iloc[7:100]])
    assert np.array_equal(Context.from_pandas(joined).incidence, (flags & ~gaps)[rows])
    assert np.array_equal(Context.from_pandas(frame.iloc[7:]).incidence, (flags & ~gaps)[7:])


@pytest.mark.parametrize("kind", ["string[pyarrow]", "category", object])
def test_a_frame_may_be_all_gaps_or_have_no_rows_but_not_hold_names(kind):
    assert not Context.from_pandas(pd.DataFrame([[None], [None]], dtype=kind)).incidence.any()
    assert Context.from_pandas(pd.DataFrame({"a": []}, dtype=kind)).incidence.shape == (0, 1)
    names = pd.DataFrame({"a": ["x", *(f"name {at}" for at in range(500))]}, dtype=kind)
    with pytest.raises(BadInput, match="'1' has 'name 0' under 'a'"):
        Context.from_pandas(names)
