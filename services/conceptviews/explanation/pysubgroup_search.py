"""Our search as an algorithm of pysubgroup, and its beam search in the place of ours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pysubgroup as ps

from conceptviews.explanation.subgroups import NO_LITERAL, Literals, Subgroups, SubgroupSearch
from conceptviews_shared.fca.bitsets import Bitsets, pack, unpack


@dataclass(frozen=True)
class BitsetSearch:
    """A compiled beam search that takes the place of `pysubgroup.BeamSearch`.

    It takes any selectors, a `BinaryTarget`, and `StandardQF` or one of its special cases. Of the
    conjunctions that cover the same rows it returns only the shortest.
    """

    beam_width: int = 50

    def execute(self, task: ps.SubgroupDiscoveryTask) -> ps.SubgroupDiscoveryResult:
        if not isinstance(task.qf, ps.StandardQF) or task.constraints:
            raise ValueError("BitsetSearch needs a task with StandardQF and without constraints")
        if task.depth < 1 or self.beam_width < max(1, task.result_set_size):
            raise ValueError("BitsetSearch needs a depth, and a beam as wide as the result set")
        selectors = list(task.search_space)
        if not selectors or not len(task.data):
            return ps.SubgroupDiscoveryResult([], task)
        task.qf.calculate_constant_statistics(task.data, task.target)
        literals = Literals.of(np.array([each.covers(task.data) for each in selectors], bool))
        rows, target = pack(np.array([np.ones(len(task.data)), task.qf.positives], bool))
        found = SubgroupSearch(literals, rows, task.qf.a, task.depth, self.beam_width).subgroups(
            target
        )
        found = found[np.argsort(-found.qualities, kind="stable")[: task.result_set_size]]

        results = []
        for chosen in found.conjunctions():
            subgroup = ps.Conjunction([selectors[at] for at in chosen])
            statistics = task.qf.calculate_statistics(subgroup, task.target, task.data)
            quality = task.qf.evaluate(subgroup, task.target, task.data, statistics)
            if quality > task.min_quality:
                results.append((quality, subgroup, statistics))
        return ps.SubgroupDiscoveryResult(results, task)


def pysubgroup_task(search: SubgroupSearch, target: Bitsets) -> ps.SubgroupDiscoveryTask:
    """The same search in pysubgroup's terms. A column is named by its literal's index."""
    rows = unpack(search.rows, 64 * len(search.rows))
    truth = unpack(np.vstack([search.literals.covers, target]), len(rows))[:, rows]
    names = [str(literal) for literal in range(len(truth) - 1)]
    return ps.SubgroupDiscoveryTask(
        pd.DataFrame(truth.T, columns=[*names, "target"]),
        ps.BinaryTarget("target", True),
        [ps.EqualitySelector(name, True) for name in names],
        ps.StandardQF(search.size_weight),
        result_set_size=search.width,
        depth=search.depth,
    )


def beam_search_subgroups(search: SubgroupSearch, target: Bitsets) -> Subgroups:
    """`SubgroupSearch.subgroups`, by pysubgroup's own beam search."""
    with np.errstate(invalid="ignore"):  # It divides by the size of empty subgroups.
        result = ps.BeamSearch(search.width).execute(pysubgroup_task(search, target))
    found = [subgroup.selectors for _, subgroup in result.to_descriptions() if subgroup.selectors]
    literals = np.full((len(found), search.depth), NO_LITERAL)
    for row, selectors in zip(literals, found, strict=True):
        row[: len(selectors)] = [int(selector.attribute_name) for selector in selectors]
    return search.assess(literals, target)
