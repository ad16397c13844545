"""Our rule search against pysubgroup's beam search, on ResNet-18 with WordNet's hypernyms.

pysubgroup would take most of an hour for all targets. So it searches a seeded sample from each
direction, and its total is each sample's mean times the direction's number of targets.
"""

import os
import random
import tempfile
from pathlib import Path

import numpy as np
import pysubgroup as ps

from benchmarks.measure import Table, quick, seconds
from conceptviews.explanation.knowledge import Knowledge
from conceptviews.explanation.pysubgroup_search import BitsetSearch, pysubgroup_task
from conceptviews.explanation.results import RuleOptions
from conceptviews.explanation.rules import SIZE_WEIGHT, Target, find_rules, targets_of
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.files.tables import read_table
from conceptviews_shared.views.class_names import ClassNames
from tests.support.explanation import attributes_of, dichotomic, explain, view_of
from tests.support.reference_data import REFERENCE

SAMPLE = 1 if quick() else 5


def compare(target: Target) -> tuple[float, float, float, bool]:
    """Seconds of pysubgroup, of ours on its task, and of ours alone; whether ours is as good."""
    task = pysubgroup_task(target.search, target.positives)
    task.result_set_size = 20
    best = {}

    def run(algorithm: ps.BeamSearch | BitsetSearch) -> None:
        best[type(algorithm)] = algorithm.execute(task).to_descriptions()[0][0]

    with np.errstate(invalid="ignore"):
        theirs = seconds(lambda: run(ps.BeamSearch(target.search.width)))
    plugged = seconds(lambda: run(BitsetSearch(target.search.width)), runs=3)
    alone = seconds(lambda: target.search.subgroups(target.positives), runs=9)
    return theirs, plugged, alone, best[BitsetSearch] >= best[ps.BeamSearch] - 1e-12


def one_true_trait(table: Table) -> None:
    """The test's hardest case: the only discovery must outweigh all the other targets."""
    classes, neurons, traits = (200, 16, 20) if quick() else (2000, 512, 500)
    rng = np.random.default_rng(0)
    class_view = rng.integers(0, 2, (classes, neurons), np.uint8)
    columns = rng.random((traits, classes)) < 0.3
    columns[0] = (class_view[:, 3] > 0) & (class_view[:, 9] == 0)
    effort, rules = Effort(threads=os.cpu_count() or 1), []
    find_rules(class_view[:30, :4], attributes_of(columns[:2, :30]), RuleOptions(), 0)
    taken = seconds(
        lambda: rules.extend(
            find_rules(class_view, attributes_of(columns), RuleOptions(), 0, effort)
        )
    )
    about_traits = (rule for rule in rules if rule.target.direction == "neurons_to_attribute")
    assert {rule.target.literal for rule in about_traits if rule.significant} == {0}
    measured = f"{classes:,} classes, {neurons} neurons, {traits} traits"
    table.row("Finding and testing rules, with one true trait", measured, taken, " s")


def main() -> None:
    name, table_name = (
        ("fruits16", "fruit_visual_scale") if quick() else ("resnet18", "imagenet_wordnet")
    )
    view = view_of(**np.load(REFERENCE / "views" / f"{name}.npz"))
    path = REFERENCE / "knowledge" / f"{table_name}.csv"
    knowledge = Knowledge(ClassNames.of(view))
    knowledge.add(read_table(path, path.name), path.name)
    targets = list(targets_of(dichotomic(view).classes, knowledge.attributes, RuleOptions()))
    table = Table(f"Rules on {name}")

    one_true_trait(table)
    their_total, as_good = 0.0, []
    for direction in SIZE_WEIGHT:
        these = [target for target in targets if target.direction == direction]
        runs = np.array([compare(target) for target in random.Random(0).sample(these, SAMPLE)])
        theirs, plugged, alone, _ = runs.mean(axis=0)
        their_total += theirs * len(these)
        as_good += runs[:, 3].tolist()
        for how, ours in (("as a pysubgroup algorithm", plugged), ("as `analyze` runs it", alone)):
            measure = f"One search, {direction.replace('_', ' ')}, {how}"
            measured = f"{1000 * ours:.2f} ms against {theirs:.2f} s"
            table.row(measure, measured, theirs / ours)
    measured = f"{sum(as_good):.0f} of {len(as_good)} targets"
    table.row("Best rule at least as good", measured, 100 * np.mean(as_good), "%")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CONCEPTVIEWS_HOME"] = str(Path(scratch, "warm"))
        explain(view)  # Loads the kernels that draw lattices.
        os.environ["CONCEPTVIEWS_HOME"] = str(Path(scratch, "timed"))
        whole = seconds(lambda: explain(view, [path.read_bytes()]))
    table.row(
        "The whole explanation with shuffles, against pysubgroup's search without",
        f"{whole:.1f} s against {their_total:,.0f} s for {len(targets):,} targets",
        their_total / whole,
    )


if __name__ == "__main__":
    main()
