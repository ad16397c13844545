"""Pairs of views that differ by a planted break, or only by noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from conceptviews import View


@dataclass(frozen=True)
class PlantedBreak:
    old: View
    new: View
    broken: np.ndarray
    """The rows of the group that the new model breaks."""
    fixed: np.ndarray


class Clouds:
    """Classes as Gaussian clouds of unit spread, under the best linear head."""

    def __init__(self, seed=0, objects=4000, width=512, classes=10, group=70, apart=6.0):
        self.random, self.group = np.random.default_rng(seed), group
        self.labels = np.arange(objects) % classes
        axes = np.linalg.qr(self.random.normal(size=(width, classes + 2)))[0].T
        self.centres, self.marks = axes[:classes] * apart, axes[classes:]
        self.x = self.centres[self.labels] + self.noise()

    def noise(self):
        return self.random.normal(size=(len(self.labels), self.centres.shape[1]))

    def view(self, x, weights=None, **more):
        names = {
            "objects": [f"{row}.jpg" for row in range(len(x))],
            "classes": [f"c{at}" for at in range(len(self.centres))],
        }
        weights = self.centres if weights is None else weights
        return View(x, weights, labels=self.labels, **names, **more)

    def groups(self, within=False):
        """One to break, which has none of class 0, and others to fix, from the same classes."""
        allowed = self.labels == 1 if within else self.labels != 0
        rows = self.random.permutation(np.flatnonzero(allowed))
        return rows[: self.group], rows[self.group : 2 * self.group]

    def mistaken(self, x, rows, target=None):
        """Those rows moved to another class's centre: a random one, unless given."""
        own, classes, moved = self.labels[rows], len(self.centres), x.copy()
        if target is None:
            target = (own + self.random.integers(1, classes, len(rows))) % classes
        moved[rows] += self.centres[target] - self.centres[own]
        return moved

    def marked(self, rows, size):
        x = self.x.copy()
        x[rows] += size * self.marks[0]
        return x


def shifted(clouds, within=False, mark=8.0, target=0, fixed_from=None):
    """The group stands out in the new model's activations only."""
    broken, fixed = clouds.groups(within)
    new = clouds.mistaken(clouds.marked(broken, mark), broken, target)
    return PlantedBreak(
        clouds.view(clouds.mistaken(clouds.x, fixed, fixed_from)), clouds.view(new), broken, fixed
    )


def marked_in_both(clouds, within=False, mark=8.0):
    broken, fixed = clouds.groups(within)
    x = clouds.marked(broken, mark)
    old, new = clouds.mistaken(x, fixed), clouds.mistaken(x, broken, 0)
    return PlantedBreak(clouds.view(old), clouds.view(new), broken, fixed)


def new_head(clouds, within=False, mark=12.0):
    """The activations are the same. Each model's head takes another mark for class 0."""
    broken, fixed = clouds.groups(within)
    x = clouds.marked(broken, mark)
    x[fixed] += mark * clouds.marks[1]
    old, new = clouds.centres.copy(), clouds.centres.copy()
    pull = 1.7 * np.sum(clouds.centres[0] ** 2) / mark
    old[0] += pull * clouds.marks[1]
    new[0] += pull * clouds.marks[0]
    return PlantedBreak(clouds.view(x, old), clouds.view(x, new), broken, fixed)


def told_by_metadata(clouds):
    broken, fixed = clouds.groups()
    site = clouds.random.choice(["north", "south", "west"], len(clouds.x))
    site[broken] = "east"
    old, new = (clouds.mistaken(clouds.x, rows) for rows in (fixed, broken))
    return PlantedBreak(clouds.view(old, metadata={"site": site}), clouds.view(new), broken, fixed)


def other_architecture(clouds):
    """The new model has half as many features, in other coordinates, and no head."""
    planted, width = marked_in_both(clouds), clouds.x.shape[1]
    mixed = planted.new.activations @ clouds.random.normal(size=(width, width // 2)) / width**0.5
    new = planted.new.replace(
        activations=np.tanh(mixed / 2).astype(np.float32),
        features=planted.new.features[: width // 2],
        stored_logits=planted.new.logits,
        weights=None,
        bias=None,
    )
    return PlantedBreak(planted.old, new, planted.broken, planted.fixed)


BREAKS = {
    "shifted in the new model": shifted,
    "shifted, within one class": lambda clouds: shifted(clouds, within=True),
    "shifted, to any class": lambda clouds: shifted(clouds, target=None),
    "shifted, with the same mistake fixed in others": lambda clouds: shifted(clouds, fixed_from=0),
    "moved onto one other class": lambda clouds: shifted(clouds, mark=0),
    "marked in both models": marked_in_both,
    "marked in both, within one class": lambda clouds: marked_in_both(clouds, within=True),
    "under a new head": new_head,
    "under a new head, within one class": lambda clouds: new_head(clouds, within=True),
    "told by metadata alone": told_by_metadata,
    "in another architecture": other_architecture,
}


# The classes must overlap, or noise would change no answer.
OVERLAPPING = 3.5


def noisy_activations(clouds):
    return clouds.view(clouds.x + 0.7 * clouds.noise())


def noisy_head(clouds):
    """Its noise lies off the classes' centres, so that no class truly gains or loses."""
    noise = clouds.random.normal(size=clouds.centres.shape)
    noise -= noise @ np.linalg.pinv(clouds.centres) @ clouds.centres
    noise *= np.linalg.norm(clouds.centres[0]) / 2 / np.linalg.norm(noise, axis=1, keepdims=True)
    return clouds.view(clouds.x, clouds.centres + noise)


def random_mistakes(clouds):
    return clouds.view(clouds.mistaken(clouds.x, np.flatnonzero(clouds.noise()[:, 0] > 1.5)))


def hard_group(clouds):
    """A marked group on which either model is a toss-up, as on blurred images."""
    rows = np.arange(3 * clouds.group)
    wrong = rows[clouds.random.random(len(rows)) < 0.5]
    return clouds.view(clouds.mistaken(clouds.marked(rows, 8), wrong, 0))


NOISES = {
    "in the activations": noisy_activations,
    "in the head": noisy_head,
    "of random mistakes": random_mistakes,
    "on a hard group": hard_group,
}


def best_f1(slices, truth, change="broke"):
    found = (each.members for each in slices if each.change == change)
    return max((2 * np.isin(m, truth).sum() / (len(m) + len(truth)) for m in found), default=0.0)


def _answering(labels, wrong, **more):
    """The old and the new view, from a row of errors for each."""
    objects = [f"r{row}" for row in range(len(labels))]
    return [
        View(predictions=labels ^ errors, labels=labels, objects=objects, name=name, **more)
        for name, errors in zip(("old", "new"), wrong, strict=True)
    ]


def on_patients(seed, drop=0.0, *, named=True, width=0):
    """Each model has its own hard patients, of 1 to 60 rows. `drop` harms the site "c"."""
    random, count = np.random.default_rng([seed, 1]), 200
    patient = np.repeat(np.arange(count), random.integers(1, 61, count))
    site, rows = random.choice(list("abcdefgh"), count)[patient], len(patient)
    rates = random.beta(0.4, 2.4, (2, count))[:, patient] + np.outer([0, drop], site == "c")
    labels = (random.random(rows) < random.beta(0.2, 0.2, count)[patient]).astype(int)
    columns = {"site": site, "age": random.integers(20, 90, count)[patient]}
    return _answering(
        labels,
        random.random((2, rows)) < rates,
        activations=random.normal(size=(count, width))[patient] + random.normal(size=(rows, width))
        if width
        else None,
        groups=patient if named else None,
        metadata=columns if named else columns | {"case": patient},
    )


def on_duplicates(seed, drop=0.0):
    """Each of 600 rows comes one to eight times."""
    random, count = np.random.default_rng([seed, 2]), 600
    copy = np.repeat(np.arange(count), random.integers(1, 9, count))
    site = random.choice(list("abcdefgh"), count)
    wrong = random.random((2, count)) < 0.15 + np.outer([0, drop], site == "c")
    features, labels = random.normal(size=(count, 4)), random.integers(2, size=count)
    known = {"activations": features[copy], "metadata": {"site": site[copy]}}
    return _answering(labels[copy], wrong[:, copy], **known)


def on_rare_positives(seed, drop=0.0):
    """One row in a hundred is positive. `drop` is that of their recall."""
    random, rows = np.random.default_rng([seed, 3]), 10_000
    labels = (random.random(rows) < 0.01).astype(int)
    rates = np.where(labels, [[0.3], [0.3 + drop]], 0.005)
    columns = {"site": random.choice(list("abcdefgh"), rows), "size": random.normal(size=rows)}
    return _answering(labels, random.random((2, rows)) < rates, metadata=columns)


def on_templates(table, seed, drop=0.0):
    """HateCheck's two models, swapped at random for each template, which also has a random site."""
    random, template = np.random.default_rng([seed, 4]), table.template.factorize()[0]
    count, labels = template.max() + 1, (table.label == "hateful").to_numpy().astype(int)
    wrong = table.filter(like="pred_").ne(table.label, axis=0).to_numpy().T
    wrong = np.where(random.random(count)[template] < 0.5, wrong, wrong[::-1])
    site = random.choice(list("abcdefgh"), count)[template]
    wrong[1] |= (site == "c") & (random.random(count)[template] < drop)
    columns = {"site": site, **table[["template", "functionality", "target"]]}
    return _answering(labels, wrong, metadata=columns)


GROUPED = {
    "patients, named": on_patients,
    "patients, as a column": partial(on_patients, named=False),
    "patients with features": partial(on_patients, width=16),
    "duplicates": on_duplicates,
    "1% positives": on_rare_positives,
}
