"""Documents from class folders, archives, tables and single files."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from conceptviews.documents.corpus import Corpus, check_classes
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive, is_archive, open_archive
from conceptviews_shared.files.cells import LABEL_SEPARATOR, label_key
from conceptviews_shared.files.columns import TABLE_SUFFIXES, Columns
from conceptviews_shared.files.samples import read_samples
from conceptviews_shared.files.splits import doubts_about_classes, split_folders
from conceptviews_shared.files.text import UNDECODABLE, check_text_size, decode, read_text_files
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.settings import Settings

Progress = Callable[[float, float], None]


@dataclass(frozen=True)
class Source:
    """A user's file, or folder packed as a zip file, with what it takes to unpack it."""

    path: Path
    name: str
    folder: bool
    settings: Settings
    scratch: Path

    @property
    def is_table(self) -> bool:
        return not self.folder and self.name.lower().endswith(TABLE_SUFFIXES)

    def open(self) -> AbstractContextManager[Archive]:
        return open_archive(self.path, self.name, self.settings, self.scratch)


class Document(NamedTuple):
    name: str
    text: str | None
    """None for a file that is not text."""
    label: str = ""


def read_training(
    source: Source, columns: Columns, progress: Progress
) -> tuple[Corpus, list[Notice]]:
    """Labelled documents, and what had to be left out."""
    if source.is_table or not is_archive(source.path):
        table = read_samples(source.path, source.name, columns)
        texts, label = table.values(table.require("text")), table.require_labels()
        if label[1:]:
            labels = [cell.removesuffix(LABEL_SEPARATOR) for cell in table.labels(label)]
        else:
            labels = table.values(label)
        names = [f"{PurePosixPath(source.name).name}:{line}" for line in table.lines]
        return _corpus([*map(Document, names, texts, labels)], [*filter(None, labels)], source)
    with source.open() as archive:
        files, root = read_text_files(archive, progress), _root(archive)
        found = []
        for file, text in files.items():
            name = file.removeprefix(root)
            in_class = file.startswith(root) and "/" in name
            found.append(Document(name, text, name.split("/")[0] if in_class else ""))
        corpus, notices = _corpus(found, _subfolders(archive, root), source)
        return corpus, [*notices, *doubts_about_classes(d.name for d in found), *archive.notices]


def read_unlabelled(
    sources: Sequence[Source], columns: Columns, progress: Progress
) -> list[Document]:
    """Each text file, each file of a folder or archive, and each row of a table."""
    found, size = list[Document](), 0
    for source in sources:
        path, name = source.path, source.name
        if source.is_table or not is_archive(path):
            check_text_size(size := size + path.stat().st_size, name)
            if source.is_table:
                table = read_samples(path, name, columns)
                rows = (f"{name}:{line}" for line in table.lines)
                found += map(Document, rows, table.values(table.require("text")))
            else:
                found.append(Document(name, decode(path.read_bytes(), name)))
            continue
        with source.open() as archive:
            check_text_size(size := size + sum(archive.files.values()), name)
            files = read_text_files(archive, progress)
            found += [Document(f"{name}/{file}", text) for file, text in files.items()]
    return found


def _root(archive: Archive) -> str:
    """The folder that holds the class folders, as a prefix. Archives often wrap them in another."""
    root = ""
    while len(folders := _subfolders(archive, root)) == 1 and _subfolders(
        archive, inner := f"{root}{folders[0]}/"
    ):
        root = inner
    splits = split_folders(f.removeprefix(root) for f in archive.files if f.startswith(root))
    if any(_subfolders(archive, f"{root}{name}/") for name in splits):
        raise BadInput(
            f"{archive.name}: {some_of(splits)} are splits, not classes; "
            "give the one whose subfolders are the classes"
        )
    return root


def _subfolders(archive: Archive, prefix: str) -> list[str]:
    below = (folder.removeprefix(prefix) for folder in archive.folders if folder.startswith(prefix))
    return sorted(name for name in below if "/" not in name)


def _corpus(
    found: Sequence[Document], labels: Sequence[str], source: Source
) -> tuple[Corpus, list[Notice]]:
    # "Sport" and "sport." are one class, under its most usual spelling. "a" and "A" are two.
    usual: dict[str, str] = {}
    class_of = {
        label: label if len(label) == 1 else usual.setdefault(label_key(label), label)
        for label, _ in Counter(labels).most_common()
    }
    labelled = [document for document in found if document.label]
    kept = [(d.name, d.text, class_of[d.label]) for d in labelled if d.text and d.text.strip()]
    sizes = Counter(label for _, _, label in kept)
    empty = [each.name for each in labelled if each.text is not None and not each.text.strip()]
    notices = [
        *notice_of(
            "unlabelled", "Left out, as in no class", [d.name for d in found if not d.label]
        ),
        *notice_of("undecodable", UNDECODABLE, [d.name for d in labelled if d.text is None]),
        *notice_of("empty", "Left out, as empty", empty),
        *notice_of("empty-class", "Classes with no text", sorted({*usual.values()} - {*sizes})),
    ]
    classes = sorted(sizes)
    check_classes(classes, source.name, notices)
    alone = [name for name, _, label in kept if sizes[label] == 1]
    what = "Alone in its class, so cross-validation cannot get it right"
    names, texts, given = zip(*kept, strict=True)
    number = {name: index for index, name in enumerate(classes)}
    corpus = Corpus.of(names, texts, [number[label] for label in given], classes)
    return corpus, notices + notice_of("single-document", what, alone)
