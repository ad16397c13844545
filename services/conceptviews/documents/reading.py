"""Documents from class folders, archives, tables and single files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import PurePosixPath

from conceptviews.documents.corpus import Corpus, check_classes
from conceptviews.documents.notices import listed, notice_of
from conceptviews.documents.records import RECORD_SUFFIXES, read_records
from conceptviews.documents.words import plain
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive, is_archive, open_archive
from conceptviews_shared.files.splits import splits_among
from conceptviews_shared.files.text import decode
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.runtime.steps import StepContext

MAX_TEXT_BYTES = 512 * 2**20
# Inside they are zip files, whose members would otherwise pass for documents.
OFFICE_SUFFIXES = (".docx", ".pptx", ".xlsm", ".odt", ".odp", ".ods", ".epub", ".pages", ".numbers")
UNDECODABLE = "Left out, as not text in UTF-8, UTF-16 or Windows-1252"


@dataclass(frozen=True)
class Document:
    name: str
    text: str | None
    """None for a file that is not text."""
    label: str = ""


def read_training(source: Upload, context: StepContext) -> tuple[Corpus, list[Notice]]:
    """Labelled documents, and what had to be left out."""
    path = context.store.path(source.artifact)
    if _is_table(source) or not is_archive(path):
        _check_size(source.artifact.size, source)
        records = read_records(path, source.name, labelled=True)
        found = [Document(f"{source.filename}:{r.line}", r.text, r.label) for r in records]
        return _corpus(found, [record.label for record in records if record.label], source)
    with _open(source, context) as archive:
        _check_size(sum(archive.files.values()), source)
        root = _root(archive)
        found = []
        for file, text in _texts(archive, context):
            name = file.removeprefix(root)
            in_class = file.startswith(root) and "/" in name
            found.append(Document(name, text, name.split("/")[0] if in_class else ""))
        return _corpus(found, _subfolders(archive, root), source)


def read_unlabelled(
    sources: Sequence[Upload], names: Sequence[str], context: StepContext
) -> list[Document]:
    """Each text file, each file of a folder or archive, and each row of a table."""
    found, size = [], 0
    for source, name in zip(sources, names, strict=True):
        path = context.store.path(source.artifact)
        if _is_table(source) or not is_archive(path):
            _check_size(size := size + source.artifact.size, source)
            if _is_table(source):
                records = read_records(path, source.name, labelled=False)
                found += [Document(f"{name}:{record.line}", record.text) for record in records]
            else:
                found.append(Document(name, decode(path.read_bytes(), source.name)))
            continue
        with _open(source, context) as archive:
            _check_size(size := size + sum(archive.files.values()), source)
            found += [Document(f"{name}/{file}", text) for file, text in _texts(archive, context)]
    return found


def _is_table(source: Upload) -> bool:
    return not source.folder and PurePosixPath(source.name).suffix.lower() in RECORD_SUFFIXES


def _open(source: Upload, context: StepContext) -> AbstractContextManager[Archive]:
    if not source.folder and source.name.lower().endswith(OFFICE_SUFFIXES):
        raise BadInput(f"{source.name}: this is an office file; save it as plain text or CSV")
    path = context.store.path(source.artifact)
    return open_archive(path, source.name, context.settings, context.scratch)


def _check_size(size: int, source: Upload) -> None:
    if size > MAX_TEXT_BYTES:
        raise BadInput(f"{source.name}: one job reads at most {MAX_TEXT_BYTES >> 20} MB of text")


def _texts(archive: Archive, context: StepContext) -> Iterator[tuple[str, str | None]]:
    for done, file in enumerate(archive.files):
        context.progress(done, len(archive.files))
        content = archive.read(file)
        try:
            text = decode(content, file)
        except BadInput:
            text = None
        yield file, text


def _root(archive: Archive) -> str:
    """The folder that holds the class folders, as a prefix. Archives often wrap them in another."""
    root = ""
    while len(folders := _subfolders(archive, root)) == 1 and _subfolders(
        archive, inner := f"{root}{folders[0]}/"
    ):
        root = inner
    splits = list(splits_among(folders))
    if splits == folders and any(_subfolders(archive, f"{root}{name}/") for name in splits):
        raise BadInput(
            f"{archive.name}: {listed(splits)} are splits, not classes; "
            "give the one whose subfolders are the classes"
        )
    return root


def _subfolders(archive: Archive, prefix: str) -> list[str]:
    below = (folder.removeprefix(prefix) for folder in archive.folders if folder.startswith(prefix))
    return sorted(name for name in below if "/" not in name)


def _corpus(
    found: Sequence[Document], labels: Sequence[str], source: Upload
) -> tuple[Corpus, list[Notice]]:
    # "Sport" and "sport." are one class, under its most usual spelling.
    usual: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        usual.setdefault(_class_key(label), label)
    class_of = {label: usual[_class_key(label)] for label in set(labels)}
    labelled = [document for document in found if document.label]
    kept = [document for document in labelled if document.text and not document.text.isspace()]
    sizes = Counter(class_of[document.label] for document in kept)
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
    alone = [each.name for each in kept if sizes[class_of[each.label]] == 1]
    what = "Alone in its class, so cross-validation cannot get it right"
    number = {name: index for index, name in enumerate(classes)}
    corpus = Corpus.of(
        [document.name for document in kept],
        [document.text or "" for document in kept],
        [number[class_of[document.label]] for document in kept],
        classes,
    )
    return corpus, notices + notice_of("single-document", what, alone)


def _class_key(label: str) -> str:
    return " ".join(plain(label).split()).rstrip(".")
