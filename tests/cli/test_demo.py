import json
import re
from pathlib import Path

from tests.support.commands import conceptviews


def test_the_demo_reports_on_two_networks_that_have_learned_the_digits(tmp_path, open_report):
    ran = conceptviews("demo", "--out", tmp_path)

    assert ran.exit_code == 0, ran.stderr
    result = json.loads((tmp_path / "result.json").read_text("utf-8"))
    assert result["comparison"]["names"] == ["tanh", "relu"]
    for model in result["models"]:
        assert model["accuracy"] > 0.9
        assert model["extraction"]["last_map"]["activation"] == model["name"]
        assert model["rules"]
    page = open_report(Path(ran.stdout.strip()))
    assert page.locator("h1").inner_text() == "What tanh and relu have learned"
    assert re.search(r"differ most on “\d”", page.locator("#findings").inner_text())
    table = page.locator("#overview table").first
    assert table.evaluate("table => table.scrollWidth <= table.parentElement.clientWidth")
