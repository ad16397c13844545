"""Everything that the report abridges, as CSV."""

from collections.abc import Iterator, Sequence

from conceptviews.explanation.confusions import Gap
from conceptviews.explanation.neuron_results import NeuronProfile
from conceptviews.explanation.rule_results import Rule
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.views.view import View


def rule_table(rules: Sequence[Rule]) -> list[list[object]]:
    header = [field.alias or name for name, field in Rule.model_fields.items()]

    def cells(rule: Rule) -> Iterator[object]:
        joined = {
            "if": " and ".join(rule.premise),
            "counterexamples": "; ".join(rule.counterexamples),
        }
        yield from (rule.model_dump() | joined).values()

    return [[*header], *([*cells(rule)] for rule in rules)]


def neurons_csv(neurons: Sequence[NeuronProfile], view: View) -> bytes:
    figures = ["low", "high", "mean", "on", "changed", "accuracy_change"]
    rows = (
        [
            view.features[neuron],
            *(getattr(profile, figure) for figure in figures),
            "; ".join(view.classes[at] for at, weight in profile.weights.items() if weight > 0),
            "; ".join(view.object_name(at) for at in profile.strongest),
        ]
        for neuron, profile in enumerate(neurons)
    )
    return spreadsheet_csv([["neuron", *figures, "leaning_classes", "strongest_objects"], *rows])


def confusions_csv(gaps: Sequence[Gap], view: View) -> bytes:
    """For each direction of each pair, rows whose `share` adds up to the logit gap."""
    rows: list[Sequence[object]] = [["class", "taken_for", "objects", "neuron", "parting", "share"]]
    for gap in gaps:
        mistake = gap.mistake
        about = view.classes[mistake.own], view.classes[mistake.rival], mistake.count
        shares = enumerate(zip(gap.separating.tolist(), gap.shares.tolist(), strict=True))
        rows += [
            (*about, view.features[at], separating, share) for at, (separating, share) in shares
        ]
        rows.append((*about, "bias", None, mistake.bias_share))
    return spreadsheet_csv(rows)
