"""Write what a release stores, for `test_stored_files.py`. Run it with that release installed.

python tests/released/make_stored.py FOLDER
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import conceptviews

COMMAND = [sys.executable, "-m", "conceptviews"]
TEXTS = {
    "cats": ["The cat purrs", "A cat sleeps on the mat", "The kitten purrs and sleeps"],
    "dogs": ["The dog barks", "A dog sleeps in the yard", "The puppy barks and runs"],
}
QUESTIONS = ["Who barks in the yard?", "The kitten sleeps", "Hello"]
SCRIPTS = {
    "food": ["อาหาร อร่อย มาก", "ข้าวผัด อร่อย", "खाना स्वादिष्ट 好吃"],
    "weather": ["วันนี้ ฝนตก", "วันนี้ อากาศร้อน", "बारिश मौसम 下雨"],
}
QUESTIONS_IN_SCRIPTS = ["วันนี้", "อร่อย", "मौसम", "好吃", "မြန်မာ"]
LATER_JOBS = [
    {"kind": "diff", "views": ["net.npz", "new.npz"]},
    {"kind": "repair", "view": "larger.npz"},
]


def main(folder):
    random = np.random.default_rng(0)
    weights, labels = random.normal(size=(4, 6)), np.arange(48) % 4
    rows = np.tanh(weights[labels] + random.normal(size=(48, 6))).astype(np.float32)
    np.savez(folder / "data.npz", x=rows, y=labels)
    names = {"classes": ["ant", "bee", "cat", "dog"], "objects": [f"{n}.png" for n in range(48)]}
    np.savez("net.npz", activations=rows, weights=weights, labels=labels, **names)

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    home = os.environ | {"CONCEPTVIEWS_HOME": "served"}
    with subprocess.Popen([*COMMAND, "serve", "--port", str(port)], env=home, stderr=-1) as server:
        server.stderr.readline()
        client = conceptviews.Client(f"http://127.0.0.1:{port}")
        client.save(client.submit({"kind": "analyze", "views": ["net.npz"]}), "out")
        np.savez("new.npz", activations=rows, weights=weights[:, ::-1], labels=labels, **names)
        larger = np.tanh(weights[np.arange(120) % 4] + random.normal(size=(120, 6)))
        np.savez("larger.npz", activations=larger, weights=weights, labels=np.arange(120) % 4)
        for job in LATER_JOBS if hasattr(conceptviews, "diff") else ():
            client.save(client.submit(job), job["kind"])
            shutil.copy(Path(job["kind"], "result.json"), folder / f"{job['kind']}-result.json")
        server.terminate()
    shutil.make_archive(folder / "store", "zip", "served")
    for name in ("net/view.npz", "net/symbolic.npz", "result.json"):
        shutil.copy(Path("out", name), folder)

    options = ["--neurons", "4", "--epochs", "20", "--out", folder / "network.keras"]
    subprocess.run([*COMMAND, "train", "--data", folder / "data.npz", *options], check=True)
    conceptviews.analyze(folder / "network.keras", folder / "data.npz", out="trained")
    shutil.copy("trained/network/view.npz", folder / "network-view.npz")

    write_document_model(folder, "", TEXTS, QUESTIONS)
    write_document_model(folder, "-scripts", SCRIPTS, QUESTIONS_IN_SCRIPTS)


def write_document_model(folder, suffix, of_classes, questions):
    texts = [text for each in of_classes.values() for text in each]
    model = conceptviews.DocumentClassifier().fit(texts, np.repeat(list(of_classes), 3))
    model.save(folder / f"documents{suffix}.json")
    scores = model.decision_function(questions).tolist()
    answers = {"texts": questions, "classes": model.predict(questions).tolist(), "scores": scores}
    (folder / f"decisions{suffix}.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["CONCEPTVIEWS_HOME"] = "home"
        main(target)
