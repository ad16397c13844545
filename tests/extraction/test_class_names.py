import pytest

from conceptviews.extraction.class_names import read_class_names
from conceptviews_shared.errors import BadInput
from tests.support.extraction import BLUE, RED, colour_model, extract, write_images


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "names").write_bytes(text.encode(encoding))
    return read_class_names(tmp_path / "names", "names")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "hen\nsea lion\ncrème\n",
        "\r\nhen \r\nsea lion\r\n\r\ncrème",
        "0 hen\n1 sea lion\n2 crème",
        "2,sea lion\n1,hen\n3,crème",
        "n01514859 hen, biddy\nn02077923 sea lion\nn07614500 crème",
        "hen, sea lion, crème",
        "sea lion,1\ncrème,2\nhen,0",
        "crème\t3\nhen\t1\nsea lion\t2",
        "1. hen\n2. sea lion\n3. crème",
        '0,"hen"\n1,"sea lion"\n2,"crème"',
        "'hen',\n'sea lion',\n'crème'",
        '"hen", "sea lion", "crème"',
        "index,name\n2.0,crème\n0.0,hen\n1.0,sea lion",
        "name\nhen\nsea lion\ncrème",
        '["hen", "sea lion", "crème"]',
        '{"2": "crème", "0": "hen", "1": "sea lion"}',
        '{"crème": 2, "hen": 0, "sea lion": 1}',
        '{"0": ["a", "hen"], "1": ["b", "sea lion"], "2": ["c", "crème"]}',
        '{"id2label": {"0": "hen", "1": "sea lion", "2": "crème"}}',
        "My classes\n\nID;Class Name\n2;crème\n0;hen\n1;sea lion\n",
    ],
)
def test_every_usual_form_gives_the_same_names(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding).names == ["hen", "sea lion", "crème"]


@pytest.mark.parametrize(
    "names", [["20 km/h", "30 km/h", "50 zone"], ["1 euro", "2 euro"], ["Apple 2", "Pear 1"]]
)
def test_a_number_that_belongs_to_a_name_stays(tmp_path, names):
    assert read(tmp_path, "\n".join(names)).names == names


def test_a_table_gives_ids_too(reference):
    known = read_class_names(reference / "knowledge" / "imagenet_classes.csv", "classes")
    assert (len(known.names), known.ids[1], known.names[1]) == (1000, "n01443537", "goldfish")


@pytest.mark.parametrize(
    "text", ["", "[1,", "{}", '{"0": "a", "2": "b"}', "[[1]]", "index,wnid\n0,a", "index,name\n0,"]
)
def test_a_file_that_names_nothing_in_order_is_refused(tmp_path, text):
    with pytest.raises(BadInput, match=r"^names: "):
        read(tmp_path, text)


def test_json_that_does_not_parse_is_not_taken_for_lines_of_names(tmp_path):
    (path := tmp_path / "names.json").write_text('// exported\n["hen", "sea lion"]')
    with pytest.raises(BadInput, match="not valid JSON"):
        read_class_names(path, path.name)


def test_a_file_lets_data_with_only_some_classes_have_an_accuracy(tmp_path):
    model = colour_model(tmp_path / "m.onnx")
    data = write_images(tmp_path / "data", {"blue": BLUE, "red": RED})
    assert extract(model, data).accuracy is None
    (names := tmp_path / "names.txt").write_text("red\ngreen\nblue")
    result = extract(model, data, classes=names)
    assert (result.accuracy, result.view.classes) == (1, ("red", "green", "blue"))
    assert "extract_shard" not in result.steps_run
    names.write_text("red\ngreen")
    with pytest.raises(BadInput, match=r"names.txt: it names 2 classes, but model has 3"):
        extract(model, data, classes=names)
