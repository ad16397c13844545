from conceptviews_shared.messages.base import Artifact, Outputs, Step
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.plan import Replayer, each
from conceptviews_shared.storage.folder import FolderStore


class Number(Record):
    value: int


class Add(Step[Number]):
    service = "scaling"
    title = "adding"
    terms: list[int]


class Read(Step[Number]):
    service = "scaling"
    title = "reading"
    file: Upload


async def sum_of_sums(plan):
    sums = await each(plan.about(f"part {n}").run(Add(terms=[n, n])) for n in (1, 2, 2))
    total = await plan.stored(Add(terms=[number.value for number in sums]))
    return Outputs(files={"result.json": total})


def test_independent_steps_are_ready_together_and_equal_ones_run_once(tmp_path):
    store, finished, waves = FolderStore(tmp_path), {}, []
    replayer = Replayer(sum_of_sums, store)
    while (frontier := replayer.advance(finished.get)).outputs is None:
        ready = [call for call in frontier.calls if call.key not in finished]
        waves.append([call.label for call in ready])
        for call in ready:
            terms = Add.model_validate_json(call.fields).terms
            finished[call.key] = store.put_message(Number(value=sum(terms)))
    assert waves == [["part 1: adding", "part 2: adding"], ["adding"]]
    assert store.get_message(frontier.outputs.files["result.json"], Number).value == 10


def test_a_key_follows_content_and_version_but_not_the_folder(monkeypatch):
    def key(name, digit):
        return Read(file=Upload(name=name, artifact=Artifact(digest=digit * 64, size=1))).key()

    original = key("a/view.npz", "0")
    assert key("b/view.npz", "0") == original
    assert key("a/view.npz", "1") != original
    monkeypatch.setattr(Read, "version", 2)
    assert key("a/view.npz", "0") != original
