"""A line diagram in which a click shows a concept. A section that has one needs `ASSETS`."""

from markupsafe import Markup

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.fca.svg import HIGHLIGHTS, to_svg
from conceptviews_shared.pages.html import common, render

ASSETS = common.assets("static/lattice.css", "static/lattice.js")


def line_diagram(
    diagram: Diagram, *, objects: str = "Classes", attributes: str = "Attributes"
) -> Markup:
    """`objects` and `attributes` head a concept's extent and intent."""
    sides = [
        [[side.size, side.introduced, side.names] for side in (node.extent, node.intent)]
        for node in diagram.nodes
    ]
    return render(
        "charts/line_diagram.html",
        diagram=diagram,
        svg=Markup(to_svg(diagram, captioned=False)),
        colours=HIGHLIGHTS[: len(diagram.highlighted)],
        data={"headings": [objects, attributes], "concepts": sides},
    )
