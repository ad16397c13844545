import json
from pathlib import Path

from tests.support.commands import conceptviews


def test_the_demo_plants_shortcuts_and_its_report_finds_and_shows_them(tmp_path, open_report):
    ran = conceptviews("demo", "--out", tmp_path)

    assert ran.exit_code == 0, ran.stderr
    assert "plants two shortcuts" in ran.stderr
    result = json.loads((tmp_path / "result.json").read_text("utf-8"))
    shortcut, clean = result["models"]
    assert result["comparison"]["names"] == ["shortcut", "clean"]
    assert clean["accuracy"] > shortcut["accuracy"] > 0.8
    assert shortcut["slices"][0]["pulls_towards"] == "7"
    assert "7" not in [each["pulls_towards"] for each in clean["slices"]]
    artefacts = {
        each["draws_to"]: each for each in shortcut["triggers"] if each["looks_like_artefact"]
    }
    assert {"3", "7"} <= artefacts.keys()
    assert (artefacts["3"]["slices"], artefacts["7"]["slices"]) == ([], ["s1"])
    assert not any(each["looks_like_artefact"] for each in clean["triggers"])
    assert "3" not in [each["pulls_towards"] for each in shortcut["slices"]]
    assert shortcut["rules"]
    page = open_report(Path(ran.stdout.strip()))
    dots = page.locator(".finding", has_text="errors at stake").first.locator("img")
    assert dots.evaluate_all(IS_RED_AT_THE_TOP_RIGHT) == [True] * 6
    assert page.locator("#m0-lattice svg").first.is_visible()


IS_RED_AT_THE_TOP_RIGHT = """images => Promise.all(images.map(async image => {
    await image.decode();
    const pen = new OffscreenCanvas(36, 36).getContext("2d");
    pen.drawImage(image, 0, 0, 36, 36);
    const [red, green] = pen.getImageData(30, 5, 1, 1).data;
    return red > 2 * green;
}))"""
