from conceptviews_shared.heat import HeatMap, HeatMaps, ShownFeature
from conceptviews_shared.messages.views import ObjectList, features_in
from conceptviews_shared.pages.page import HEAT_MAP_BYTES, heat_map_lines
from conceptviews_shared.pages.presentation import Subject


def test_the_findings_features_come_first_and_the_others_take_turns():
    def shown(names, row):
        return [ShownFeature(name=name, direction=0, rows=[row]) for name in names]

    lists = [
        ObjectList(indices=[], spare=[1], features=shown("abc", 1)),
        ObjectList(indices=[2], features=shown("XY", 2)),
        ObjectList(indices=[], spare=[3], features=shown("de", 3)),
    ]
    assert "".join(each.name for each in features_in(lists)) == "XYadbec"


def lines_of(*models):
    return heat_map_lines(Subject(None, at, 2, heat_maps=maps) for at, maps in enumerate(models))


def test_the_models_share_a_limited_room_for_maps():
    long = HeatMap(values=[[1]], pieces=["x" * 50_000])
    maps = HeatMaps(method="occlusion", maps={"f": dict.fromkeys(range(99), long)})
    lines = lines_of(maps, maps)
    assert len(lines) <= HEAT_MAP_BYTES
    assert lines.count('[0,"f"') == lines.count('[1,"f"') > 0


def test_a_marked_word_cannot_end_the_list():
    marked = HeatMap(values=[[1, 0]], pieces=["</script>\n", "<!--pictures-->"])
    lines = lines_of(HeatMaps(method="occlusion", maps={"f": {0: marked}}))
    assert (lines.count("<"), lines.count("\n")) == (0, 1)
