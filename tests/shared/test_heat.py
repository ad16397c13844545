from conceptviews_shared.heat import HeatMap, HeatMaps, ShownFeature
from conceptviews_shared.messages.views import ObjectList, features_in
from conceptviews_shared.pages.heat import with_heat_maps
from conceptviews_shared.pages.pictures import LARGEST_REPORT_BYTES

END = b"<!--heat maps-->"


def test_the_findings_features_come_first_and_the_others_take_turns():
    def shown(names, row):
        return [ShownFeature(name=name, direction=0, rows=[row]) for name in names]

    lists = [
        ObjectList(indices=[], spare=[1], features=shown("abc", 1)),
        ObjectList(indices=[2], features=shown("XY", 2)),
        ObjectList(indices=[], spare=[3], features=shown("de", 3)),
    ]
    assert "".join(each.name for each in features_in(lists)) == "XYadbec"


def test_maps_never_take_a_report_past_its_limit():
    maps = HeatMaps(method="exact", maps={"f": dict.fromkeys(range(99), HeatMap(values=[[1, 0]]))})
    report = with_heat_maps(END.rjust(LARGEST_REPORT_BYTES - 200), {0: maps, 1: maps})
    assert len(report) <= LARGEST_REPORT_BYTES
    assert report.count(b'[0,"f"') == report.count(b'[1,"f"') > 0


def test_a_marked_word_cannot_end_the_list():
    marked = HeatMap(values=[[1, 0]], pieces=["</script>\n", END.decode()])
    report = with_heat_maps(END, {0: HeatMaps(method="occlusion", maps={"f": {0: marked}})})
    assert (report.count(b"<"), report.count(b"\n")) == (1, 1)
