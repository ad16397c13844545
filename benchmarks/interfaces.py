"""Every public function, command and route, on a small and a large input, beside a floor or a peer.

It shows where time goes. Many of our functions also test their findings against chance, which their
peers do not. Words on the command line choose the rows that hold one.
"""

import hashlib
import itertools
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import httpx
import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import MiniBatchKMeans
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import conceptviews as cv
from benchmarks.measure import Table, compile_source, quick, run_measured, seconds
from deploy.local_stack import LocalStack

Work = Callable[[], object]
Case = tuple[str, Work, str, Work]
"""Our interface's name and a call of it, and the same for its floor or peer."""

WORDS = [word for word in sys.argv[1:] if not word.startswith("-")]
UNCACHED_SEEDS = itertools.count()
COMPARED = 1500  # POT takes minutes on more.


@dataclass
class Inputs:
    """Two models of the same rows, texts for those rows, a context, and all of them as files."""

    name: str
    rows: int
    features: int
    classes: int
    folder: Path

    def __post_init__(self) -> None:
        random = np.random.default_rng(self.rows)
        self.labels = np.arange(self.rows) % self.classes
        self.weights = random.normal(size=(self.classes, self.features)).astype(np.float32)
        noise = random.normal(size=(2, self.rows, self.features)) * self.features**0.5 / 4
        noise[1] = 0.9 * noise[0] + 0.44 * noise[1]
        noisy = np.maximum(self.weights[self.labels] + noise, 0).astype(np.float32)
        self.old, self.new = (cv.View(each, self.weights, labels=self.labels) for each in noisy)
        self.known = pd.DataFrame(self.weights[:, :8] > 0, columns=list("abcdefgh"))
        words = random.zipf(1.3, (self.rows, 30)) % 5000 + 7 * self.labels[:, None]
        self.texts = [" ".join(f"w{word}x" for word in row) for row in words]
        self.cells = random.random((self.rows // 10, 40)) < 0.2

        self.folder.mkdir()
        self.old.save(self.folder / "old.npz")
        self.new.save(self.folder / "new.npz")
        self.context().write(self.folder / "context.cxt")
        texts = pd.DataFrame({"text": self.texts, "label": self.labels % 5})
        texts.to_csv(self.folder / "texts.csv", index=False)
        facts = pd.DataFrame(noisy[0, :, :8]).add_prefix("fact ").assign(site=self.labels % 7)
        facts = facts.assign(label=self.labels, prediction=self.old.predictions)
        facts.to_csv(self.folder / "predictions.csv", index=False)
        for at in range(max(40, self.rows // 50)):
            (images := self.folder / "images" / str(at % 4)).mkdir(parents=True, exist_ok=True)
            pixels = random.integers(60 * (at % 4 + 1), size=(32, 32, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(images / f"{at}.png")

    def context(self) -> cv.Context:
        return cv.Context(*map(range, self.cells.shape), self.cells)


def tree(rows: np.ndarray, target: np.ndarray) -> object:
    return DecisionTreeClassifier(max_depth=3).fit(rows, target)


def pot(*clouds: np.ndarray) -> object:
    for backend in ("TENSORFLOW", "PYTORCH"):  # POT would import all that it finds.
        os.environ[f"POT_BACKEND_DISABLE_{backend}"] = "1"
    from ot.gromov import gromov_wasserstein2

    distances = [squareform(pdist(cloud[:COMPARED])) for cloud in clouds]
    return gromov_wasserstein2(*(each / each.max() for each in distances))


def view_cases(given: Inputs) -> Iterator[Case]:
    old, new, weights, labels = given.old, given.new, given.weights, given.labels
    rows, file = old.activations, given.folder / "copy.npz"

    def predictions() -> object:
        return cv.View(rows, weights, labels=labels).predictions

    def nearest_signs() -> object:
        return (np.sign(rows - 1e-9) @ np.sign(weights).T).argmax(axis=1)

    def trees() -> object:
        signs, known = weights > 0, given.known.to_numpy()
        return [tree(x, each) for x, y in [(signs, known), (known, signs)] for each in y.T]

    yield "View", predictions, "NumPy's argmax", lambda: (rows @ weights.T).argmax(axis=1)
    yield "View.save", partial(old.save, file), "np.savez", partial(np.savez, file, rows)
    stored = given.folder / "old.npz"
    load = partial(cv.View.load, stored)
    yield "View.load", load, "np.load", lambda: np.load(stored)["activations"]
    table = given.folder / "predictions.csv"
    from_table = partial(cv.View.from_table, table)
    yield "View.from_table", from_table, "pandas", partial(pd.read_csv, table)
    errors, changes = old.predictions != labels, old.predictions != new.predictions
    yield "audit", partial(cv.audit, old), "a tree on the errors", partial(tree, rows, errors)
    yield "diff", partial(cv.diff, old, new), "a tree on the changes", partial(tree, rows, changes)
    refit = partial(cross_val_predict, LogisticRegression(), rows, labels)
    yield "repair", partial(cv.repair, old), "five logistic regressions", refit
    learner = MiniBatchKMeans(given.features)  # Its dictionary learning takes minutes.
    learn = partial(cv.learn_features, old)
    yield "learn_features", learn, "k-means", partial(learner.fit, rows)
    yield "scale", partial(cv.scale, old), "matching on one of its ten scales", nearest_signs
    rules = partial(cv.find_rules, old, given.known)
    yield "find_rules", rules, "a tree for each conclusion", trees
    by_pot = partial(pot, rows, new.activations)
    yield "compare", partial(cv.compare, old, new, sample=COMPARED), "POT", by_pot
    loss = partial(cv.gromov_wasserstein, rows, new.activations, sample=COMPARED)
    yield "gromov_wasserstein", loss, "POT", by_pot


def library_cases(given: Inputs) -> Iterator[Case]:
    """Those whose peer is the library that they build on."""
    import pysubgroup as ps

    texts, labels, rows = given.texts, given.labels % 5, given.old.activations

    def keywords() -> object:
        return chi2(CountVectorizer().fit_transform(texts), given.labels)

    def classify(model: object) -> object:
        return model.fit(texts, labels).predict(texts)

    def names(**options: object) -> object:
        return cv.name_features(given.old, texts, seed=next(UNCACHED_SEEDS), **options)

    yield "name_features", names, "χ² of words", keywords
    yield "name_features without its audit", partial(names, groups={}), "χ² of words", keywords
    pairs = TfidfVectorizer(ngram_range=(1, 2))  # Our concepts hold phrases too.
    ours, svm = cv.DocumentClassifier(), make_pipeline(pairs, LinearSVC())
    yield "DocumentClassifier", partial(classify, ours), "a linear SVM", partial(classify, svm)

    frame = pd.DataFrame(rows[:, :32] > 0).add_prefix("n").assign(target=labels == 0)
    selectors, target = ps.create_selectors(frame, ignore=["target"]), ps.BinaryTarget("target", 1)
    task = ps.SubgroupDiscoveryTask(frame, target, selectors, ps.StandardQF(1), depth=3)
    ours, theirs = (partial(each.execute, task) for each in (cv.BitsetSearch(), ps.BeamSearch(50)))
    yield "BitsetSearch", ours, "pysubgroup's beam search", theirs

    if is_chosen("extract, find_triggers"):
        import torch
        from torch.nn import AdaptiveAvgPool2d, Conv2d, Flatten, Linear, ReLU, Sequential

        model = Sequential(Linear(given.features, 1024), ReLU(), Linear(1024, given.classes))
        loader = torch.utils.data.DataLoader(list(zip(rows, given.labels, strict=True)), 256)
        loop = torch.inference_mode()(lambda: [model(batch) for batch, _ in loader])
        yield "extract", partial(cv.extract, model, loader), "a plain loop", loop

        layers = Conv2d(3, 32, 3), ReLU(), Conv2d(32, 32, 3), ReLU(), AdaptiveAvgPool2d(1)
        network = Sequential(*layers, Flatten(), Linear(32, 4))
        images = torch.rand(given.rows // 10, 3, 32, 32)
        labelled = images, np.arange(len(images)) % 4
        passes = torch.arange(len(images) + 2000) % len(images)
        loop = torch.inference_mode()(lambda: [network(images[at]) for at in passes.split(64)])
        search = partial(cv.find_triggers, network, labelled, triggers=2000)
        yield "find_triggers", search, "as many forward passes", loop


def context_cases(given: Inputs) -> Iterator[Case]:
    import fim

    context, file = given.context(), given.folder / "context.csv"
    rows, frame = [np.flatnonzero(row).tolist() for row in given.cells], context.to_pandas() * 1
    count, listed = (partial(fim.eclat, rows, "c", -1, report=each) for each in "#a")
    yield "Context.count_concepts", context.count_concepts, "pyfim", count
    yield "Context.concepts", lambda: [each.intent for each in context.concepts()], "pyfim", listed
    yield "Context.lattice", context.lattice, "pyfim", listed
    yield "Context.write", partial(context.write, file), "pandas", partial(frame.to_csv, file)
    context.write(file)
    yield "Context.read", partial(cv.Context.read, file), "pandas", partial(pd.read_csv, file)
    yield "Context.clarified", context.clarified, "pandas", frame.drop_duplicates
    concept = context.concept(attributes=["0", "1"])
    for name, work in {
        "Context.reduced": context.reduced,
        "Context.canonical_basis": partial(context.canonical_basis, min_support=3),
        "Concept.lower_neighbors": lambda: concept.lower_neighbors,
        "Lattice.covers": lambda: context.lattice().covers,
        "Lattice.stability": lambda: context.lattice().stability,
        "Lattice.to_pandas": lambda: context.lattice().to_pandas(),
        "Lattice.to_svg": lambda: context.lattice().to_svg(),
    }.items():
        yield name, work, "pyfim's list of concepts", listed
    written = given.folder / "lattice.json"
    ours, theirs = lambda: context.lattice().write(written), lambda: json.dumps(listed())
    yield "Lattice.write", ours, "pyfim's intents alone, as JSON", theirs


def is_chosen(name: str) -> bool:
    return not WORDS or any(word in name for word in WORDS)


@cache
def cpu_seconds(work: Work, warm_up: bool) -> float:
    """With `warm_up`, after a first call, which compiles and imports. Rows share their peers."""
    if warm_up:
        work()
    start, calls = time.process_time(), 0
    while not calls or time.process_time() - start < 0.1:
        work()
        calls += 1
    return (time.process_time() - start) / calls


def add_row(table: Table, title: str, ours: float, peer: str, theirs: float) -> None:
    table.row(title, f"{ours:.3g} s; {peer}, {theirs:.3g} s", ours / theirs)


def time_functions(sizes: list[Inputs]) -> None:
    table = Table("Functions, in CPU seconds")
    for given in sizes:
        for cases in (view_cases, library_cases, context_cases):
            for name, ours, peer, theirs in cases(given):
                if is_chosen(name):
                    own, other = (cpu_seconds(each, given is sizes[0]) for each in (ours, theirs))
                    add_row(table, f"`{name}`, {given.name}", own, peer, other)


def time_commands(sizes: list[Inputs]) -> None:
    """Each starts with an empty cache. The floor imports what any program for its task would."""

    def run(folder: Path, *words: object) -> float:
        home = {"CONCEPTVIEWS_HOME": mkdtemp(dir=folder)}
        return run_measured([sys.executable, *words], home).cpu_seconds

    @cache
    def importing(libraries: str) -> float:
        return run(sizes[0].folder, "-c", f"import {libraries}")

    table = Table("Commands, in CPU seconds")
    for given in sizes:
        os.chdir(given.folder)
        Path("job.yaml").write_text("{kind: analyze, views: [old.npz]}")
        for line, libraries in {
            "--help": "typer",
            "gc": "typer, pydantic",
            "lattice context.cxt --covers": "numba",
            "demo --out demo": "sklearn.tree, numba",
            "audit --predictions predictions.csv --out audit": "scipy.linalg, numba",
            "analyze --view old.npz --view new.npz --out both": "scipy.linalg, numba",
            "run job.yaml --out one": "scipy.linalg, numba",
            "diff --view old.npz --view new.npz --tolerance 0.5 --out diff": "scipy.linalg, numba",
            "repair --view old.npz --out repaired.npz": "sklearn.tree, numba",
            "documents train texts.csv --out texts.json": "sklearn.tree, numba",
            "documents predict texts.json texts.csv": "sklearn.tree, numba",
            "documents evaluate texts.csv --classifier default --folds 3": "sklearn.tree, numba",
            "train --data images --epochs 1 --out net.keras": "keras",
            "ablate --data images --epochs 1 --runs 1 --widths 16 --out grid": "keras",
        }.items():
            has_no_input = line.split()[0] in ("--help", "gc", "demo")
            if is_chosen(title := f"conceptviews {line}") and (
                given is sizes[0] or not has_no_input
            ):
                ours = run(given.folder, "-m", "conceptviews", *line.split())
                floor = importing(libraries)
                add_row(table, f"`{title}`, {given.name}", ours, f"importing {libraries}", floor)


def time_routes(sizes: list[Inputs], folder: Path) -> None:
    """On Redis and MinIO. This also times `serve`, `worker`, `Client` and `analyze(server=)`."""
    table, token = Table("Routes, by the wall clock"), "only-for-this-benchmark"
    with LocalStack(folder / "stack", settings={"CONCEPTVIEWS_API_TOKEN": token}) as stack:
        stack.start_servers()
        for name, start, libraries in [
            ("serve", stack.start_gateway, "fastapi, celery"),
            ("worker", partial(stack.start_worker, "worker", []), "celery"),
        ]:
            ours = seconds(lambda start=start: start().wait_until_ready())
            floor = run_measured([sys.executable, "-c", f"import {libraries}"]).seconds
            add_row(table, f"Starting `{name}`", ours, f"importing {libraries}", floor)
        http = httpx.Client(base_url=stack.url, headers={"Authorization": f"Bearer {token}"})
        client = cv.Client(stack.url, token=token)
        for given in sizes:
            time_requests(table, given, http, client)


def time_requests(table: Table, given: Inputs, http: httpx.Client, client: cv.Client) -> None:
    def ask(method: str, path: str, runs: int = 9, **options: object) -> float:
        return seconds(lambda: http.request(method, path, **options).raise_for_status(), runs)

    def row(title: str, ours: float, floor: tuple[str, float] | None = None) -> None:
        add_row(table, f"`{title}`, {given.name}", ours, *(floor or ("`/healthz`", health)))

    health, content = ask("GET", "/healthz"), (view := given.folder / "old.npz").read_bytes()
    digest, copy = hashlib.sha256(content).hexdigest(), given.folder / "copy"
    stored = health + seconds(lambda: (hashlib.sha256(content), copy.write_bytes(content)))
    storing = "a request, a hash and a write", stored
    row("POST /v1/artifacts", ask("POST", "/v1/artifacts", 1, content=content), storing)
    row("HEAD /v1/artifacts/DIGEST", ask("HEAD", f"/v1/artifacts/{digest}"))

    cv.analyze(view=given.folder / "new.npz", progress=False)  # This compiles the kernels.
    start = time.perf_counter()
    job = client.submit({"kind": "analyze", "views": [view]}, progress=False)
    client.wait(job, progress=False)
    served = time.perf_counter() - start
    local = seconds(lambda: cv.analyze(view=view, progress=False))
    row("Client.submit and wait", served, ("`analyze`", local))
    file = f"/v1/jobs/{job}/files/old/view.npz"
    row("GET /v1/jobs/ID/files/NAME", ask("GET", file), storing)
    for part in ("", "/request", "/events", "/result", "/report"):
        row(f"GET /v1/jobs/ID{part}", ask("GET", f"/v1/jobs/{job}{part}"))
    for path in ("/", "/docs", "/readyz", "/metrics", "/v1/limits", "/v1/jobs"):
        row(f"GET {path}", ask("GET", path))
    upload = {"name": "old.npz", "artifact": {"digest": digest, "size": len(content)}}
    again = {"kind": "analyze", "views": [upload], "seed": 1}
    row("POST /v1/jobs/check", ask("POST", "/v1/jobs/check", json=again))
    row("POST /v1/jobs", ask("POST", "/v1/jobs", 1, json=again))
    row("POST /v1/jobs/ID/cancel", ask("POST", f"/v1/jobs/{next(client.jobs()).id}/cancel", 1))
    row("DELETE /v1/jobs/ID", ask("DELETE", f"/v1/jobs/{job}", 1))
    for method in ("POST", "DELETE"):
        row(f"{method} /v1/session", ask(method, "/v1/session", 1))


def main(folder: Path) -> None:
    os.environ |= {"CONCEPTVIEWS_HOME": str(folder / "home"), "CONCEPTVIEWS_THREADS": "1"}
    warnings.simplefilter("ignore")
    compile_source()
    sizes = [Inputs("small", 500, 32, 10, folder / "small")]
    if not quick():
        sizes.append(Inputs("large", 20_000, 256, 100, folder / "large"))
    with threadpool_limits(1):
        time_functions(sizes)
    time_commands(sizes)
    if is_chosen("routes"):
        time_routes(sizes, folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
