"""From rows of a view, and phrases, to their vectors."""

from conceptviews.extraction.job.image_text_messages import (
    EmbedImages,
    EmbedPhrases,
    FetchImageText,
    LookForPictures,
)
from conceptviews_shared.messages.image_text import ImageTextInput, Vectors
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.messages.views import Extracted
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.legacy import plan
from conceptviews_shared.runtime.plan import each, together

# Each step takes about a minute of one core, so that workers share them and little is lost.
_IMAGES_A_STEP, _PHRASES_A_STEP = 250, 1000


async def has_pictures(extracted: Extracted) -> bool:
    if not (extracted.dataset and extracted.has_pictures):
        return False
    return (await plan.run(LookForPictures(dataset=extracted.dataset))).has_pictures


async def vectors(
    asked: ImageTextInput, extracted: Extracted, rows: list[int], phrases: list[str]
) -> Vectors:
    """The phrases' steps know nothing of the view, so every later job finds them done."""
    assert extracted.dataset
    if isinstance(source := asked.source, Published):
        source = await plan.about(source.model).run(FetchImageText(source=source))
    model = ImageTextInput(model=source, device=asked.device, precision=asked.precision)
    where = {"dataset": extracted.dataset, "view": extracted.view, "summary": extracted.summary}
    of_images, of_phrases = await together(
        each(
            plan.run(EmbedImages(model=model, rows=rows[at : at + _IMAGES_A_STEP], **where))
            for at in range(0, len(rows), _IMAGES_A_STEP)
        ),
        each(
            plan.run(EmbedPhrases(model=model, phrases=phrases[at : at + _PHRASES_A_STEP]))
            for at in range(0, len(phrases), _PHRASES_A_STEP)
        ),
    )
    name = source.model if isinstance(source, Published) else uploaded(source).filename
    return Vectors(model=name, images=of_images, phrases=of_phrases)
