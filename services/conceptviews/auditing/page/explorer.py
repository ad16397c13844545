"""The lattice of the rows, one concept at a time. The browser works each one out."""

from itertools import chain

import numpy as np

from conceptviews.auditing.page import here
from conceptviews.auditing.results import ObjectContext
from conceptviews_shared.pages.presentation import Presentation, Section, Subject

# A row weighs about 70 bytes of the report.
_REPORT_ROWS = 40_000
_PICTURES_OF_A_FEATURE = 3


def present(subject: Subject, context: ObjectContext) -> Presentation:
    view, every = subject.view, -(-len(context.rows) * subject.among // _REPORT_ROWS)
    rows, profiles = context.rows[::every], getattr(subject.results.get("features"), "profiles", ())
    typical = {f"{each.name} is active": each.strongest for each in profiles}
    slices = subject.results["audit"].slices
    typical |= {f"{each.feature} is high": each.examples.failing for each in slices if each.feature}
    strongest = {
        name: subject.showable(its)[:_PICTURES_OF_A_FEATURE]
        for name, its in typical.items()
        if subject.pictures
    }
    data = {
        "rows": rows,
        "intents": context.intents[::every],
        "labels": np.asarray(view.labels)[rows].tolist(),
        "predictions": view.predictions[rows].tolist(),
        "names": view.objects and [view.objects[row] for row in rows],
        "classes": view.classes,
        "attributes": context.attributes,
        "strongest": strongest,
        "suggested": {
            attribute: each.name
            for attribute in chain(*context.attributes.values())
            for each in subject.suggested("features", attribute.removesuffix(" is active"))[:1]
        },
        "noun": subject.noun,
        "isSample": len(rows) < context.labelled,
    }
    shown = subject.showable(chain(rows, *strongest.values()))
    body = here.render("explorer.html", subject=subject, context=context, shown=shown, data=data)
    assets = here.assets("audit.css", "explorer.js")
    return Presentation(
        [Section(subject.anchor("explore"), "Explore", body, (), assets, "reliance")]
    )
