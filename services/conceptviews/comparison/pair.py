"""Every measure between two models."""

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.correspondence import Correspondence, correspondence
from conceptviews.comparison.coupling import Loss, solve_coupling
from conceptviews.comparison.differences import differences
from conceptviews.comparison.distances import Space, space_of
from conceptviews.comparison.results import Figures, Pair, Solver
from conceptviews.comparison.sample import Sample
from conceptviews.comparison.similarity import kept_neighbours, linear_cka
from conceptviews_shared.records import Notice

NEIGHBOURS = 10
# Past these, POT takes minutes and gigabytes.
POT_CELLS = 2_000**2
POT_POINTS = 5_000


def compare_samples(first: Sample, second: Sample, solver: Solver) -> Pair:
    shared = correspondence(first, second)
    changes = differences(first, second, shared)
    notices = list(shared.notices)
    classes = None
    if len(first.weights) and len(second.weights):
        spaces = space_of(first.weights), space_of(second.weights)
        classes = loss_between(*spaces, "classes", solver, notices)

    ours, theirs = _sampled_by_both(first, second, shared)
    cka = overlap = None
    if len(ours) > 1:
        cka = linear_cka(first.activations[ours], second.activations[theirs])
    if len(shared.first_objects) and cka is None:
        message = (
            "CKA and neighbour overlap are left out, because they need sampled objects that both "
            "views have and tell apart."
        )
        notices.append(Notice(code="no_cka", message=message))
    our_space, their_space = first.space(), second.space()
    if cka is not None:
        count = min(NEIGHBOURS, len(ours) - 1)
        nearest = our_space.neighbours(ours, count), their_space.neighbours(theirs, count)
        overlap = round(float(kept_neighbours(*nearest).mean()), 6)
    objects = loss_between(our_space, their_space, "objects", solver, notices)
    return Pair(
        figures=Figures(
            agreement=changes.agreement,
            gw_classes=classes.max_scaled if classes else None,
            gw_objects=objects.max_scaled,
            gw_classes_mean_scaled=classes.mean_scaled if classes else None,
            gw_objects_mean_scaled=objects.mean_scaled,
            cka=cka,
            neighbour_overlap=overlap,
        ),
        shared_objects=len(shared.first_objects),
        changed_predictions=changes.predictions,
        changed_neighbours=changes.neighbours,
        notices=notices,
    )


def _sampled_by_both(
    first: Sample, second: Sample, shared: Correspondence
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Rows of the two samples' activations that are the same objects."""
    partners = np.full(len(first.predictions), -1)
    partners[shared.first_objects] = shared.second_objects
    _, ours, theirs = np.intersect1d(partners[first.sampled], second.sampled, return_indices=True)
    return np.sort(ours), theirs[np.argsort(ours)]


def loss_between(
    first: Space, second: Space, rows: str, solver: Solver, notices: list[Notice]
) -> Loss:
    fewer, more = sorted([len(first), len(second)])
    most = max(fewer, min(POT_CELLS // fewer, POT_POINTS))
    if solver == "auto" and more > most:
        first, second = first.head(most), second.head(most)
        message = (
            f"The views have unequal numbers of {rows}. To keep Gromov-Wasserstein quick, it "
            f"takes a random {most:,} of the larger one's."
        )
        notices.append(Notice(code="gw_sampled", message=message))
    loss = solve_coupling(first, second, solver)
    if not loss.converged:
        message = (
            f"The Gromov-Wasserstein solver reached its limit of steps on the {rows}. The loss is "
            "exact for the coupling it had found, and a lower one is likely."
        )
        notices.append(Notice(code="gw_stopped", message=message))
    return loss
