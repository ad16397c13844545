import json
from pathlib import Path

from tests.support.commands import conceptviews


def test_the_demo_plants_a_shortcut_and_its_report_finds_and_shows_it(tmp_path, open_report):
    ran = conceptviews("demo", "--out", tmp_path)

    assert ran.exit_code == 0, ran.stderr
    assert "plants a shortcut" in ran.stderr
    result = json.loads((tmp_path / "result.json").read_text("utf-8"))
    shortcut, clean = result["models"]
    assert result["comparison"]["names"] == ["shortcut", "clean"]
    assert clean["accuracy"] > shortcut["accuracy"] > 0.8
    assert shortcut["slices"][0]["pulls_towards"] == "7"
    assert "7" not in [each["pulls_towards"] for each in clean["slices"]]
    assert "share a look" in result["findings"][0]["text"]
    assert shortcut["rules"]
    page = open_report(Path(ran.stdout.strip()))
    dots = page.locator(".finding").first.locator("img")
    assert dots.evaluate_all(IS_RED_AT_THE_TOP_RIGHT) == [True] * 6
    assert page.locator("#m0-lattice svg").first.is_visible()


IS_RED_AT_THE_TOP_RIGHT = """images => Promise.all(images.map(async image => {
    await image.decode();
    const pen = new OffscreenCanvas(36, 36).getContext("2d");
    pen.drawImage(image, 0, 0, 36, 36);
    const [red, green] = pen.getImageData(30, 5, 1, 1).data;
    return red > 2 * green;
}))"""
