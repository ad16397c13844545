"""The lattice of the objects, one concept at a time. The browser works each one out."""

from itertools import chain

from conceptviews.auditing.page import here
from conceptviews.auditing.results import ObjectContext
from conceptviews_shared.pages.page import Section
from conceptviews_shared.pages.presentation import Presentation, Subject

# An object weighs about 50 bytes of the report.
_REPORT_OBJECTS = 40_000


def present(subject: Subject, context: ObjectContext) -> Presentation:
    every = -(-len(context.rows) * subject.among // _REPORT_OBJECTS)
    data = {key: getattr(context, key)[::every] for key in ("rows", "intents", "wrong")}
    shown = subject.showable(data["rows"])
    if not shown:
        data["names"] = [subject.object_name(row) for row in data["rows"]]
    data["suggested"] = {
        attribute: each.name
        for attribute in chain(*context.attributes.values())
        for each in subject.suggested("features", attribute.removesuffix(" is active"))[:1]
    }
    body = here.render(
        "explorer.html",
        subject=subject,
        context=context,
        shown=shown,
        data=data | {"attributes": context.attributes, "noun": subject.noun},
    )
    assets = here.assets("audit.css", "explorer.js")
    return Presentation(
        [Section(subject.anchor("explore"), "Explore", body, (), assets, "reliance")]
    )
