"""Tables of labels and predictions: with a weak group, and with errors that no column explains."""

import numpy as np

from conceptviews import View


def ten_columns(random, rows, numbers=4):
    """Some of numbers and the rest of two to seven categories, all independent."""
    columns = {
        f"kind{at}": random.choice(list("abcdefg")[:values], rows)
        for at, values in enumerate((7, 3, 3, 2, 4, 5, 2, 3, 4, 6)[: 10 - numbers])
    }
    return columns | {f"size{at}": random.normal(size=rows) for at in range(numbers)}


def view_of(labels, wrong, metadata, **more):
    return View(predictions=labels ^ wrong, labels=labels, metadata=metadata, **more)


def weak_group(seed, rows, conditions, numbers=4):
    """A view with 30% errors in a group and 10% elsewhere, and that group.

    A group of one condition has 14% of the rows, and one of two has 10%.
    """
    random = np.random.default_rng([seed, rows, conditions])
    columns = ten_columns(random, rows, numbers)
    if numbers:
        pair = (columns["kind1"] == "b") & (columns["size0"] > 0.524)
    else:
        pair = (columns["kind3"] == "b") & (columns["kind5"] == "d")
    group = [np.zeros(rows, bool), columns["kind0"] == "c", pair][conditions]
    wrong = random.random(rows) < np.where(group, 0.3, 0.1)
    return view_of(random.integers(2, size=rows), wrong, columns), group


def patients(seed, *, named, count=200, largest=60, weak_site=False):
    """Some patients are much harder than others. Site and age are the patient's, and are noise."""
    random = np.random.default_rng([seed, 1])
    patient = np.repeat(np.arange(count), random.integers(1, largest + 1, count))
    site, rows = random.choice(list("abcdefgh"), count), len(patient)
    rates = random.beta(np.where(weak_site & (site == "c"), 2.4, 0.4), 2.4)
    # The rows of most patients have one class.
    labels = (random.random(rows) < random.beta(0.2, 0.2, count)[patient]).astype(int)
    columns = {
        "site": site[patient],
        "age": random.integers(20, 90, count)[patient],
        "side": random.choice(["left", "right"], rows),
    }
    wrong = random.random(rows) < rates[patient]
    if named:
        return view_of(labels, wrong, columns, groups=patient)
    return view_of(labels, wrong, columns | {"case": patient})


def lopsided_groups(seed, count=80):
    """A few groups hold most of the rows, and one in ten is nearly always wrong."""
    random = np.random.default_rng([seed, 4])
    group = np.repeat(np.arange(count), (1 + 4 * random.pareto(1, count)).clip(1, 600).astype(int))
    rates = np.where(random.random(count) < 0.1, 0.9, 0.05)
    columns = {"site": random.choice(list("abcdef"), count), "size": random.normal(size=count)}
    columns = {name: values[group] for name, values in columns.items()}
    labels, wrong = random.integers(2, size=count)[group], random.random(len(group)) < rates[group]
    return view_of(labels, wrong, columns, groups=group)


def duplicates(seed, originals=400):
    """Each row comes one to eight times, with four features and its site."""
    random = np.random.default_rng([seed, 2])
    copy = np.repeat(np.arange(originals), random.integers(1, 9, originals))
    labels, wrong = random.integers(2, size=originals), random.random(originals) < 0.15
    columns = {name: values[copy] for name, values in ten_columns(random, originals).items()}
    features = random.normal(size=(originals, 4))[copy]
    return view_of(labels[copy], wrong[copy], columns, activations=features)


def rare_positives(seed, rows=5000):
    """One row in a hundred is positive, and the model misses half of those."""
    random = np.random.default_rng([seed, 3])
    labels = (random.random(rows) < 0.01).astype(int)
    wrong = random.random(rows) < np.where(labels, 0.5, 0.005)
    return view_of(labels, wrong, ten_columns(random, rows))
