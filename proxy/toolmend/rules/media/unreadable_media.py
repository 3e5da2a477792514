from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.media import samples

RULE = Rule(
    name="unreadable-media",
    kind=Kind.RESCUE,
    summary="The API refused a file as damaged, locked or too long.",
    why="A file can be cut short behind a sound header, and a PDF can need a password or have too many "
    "pages. That shows only when the file is opened.",
    repair="A note takes the place of each such file, and tells the model what to do instead. If only the "
    "form of its base64 is at fault, that is written again.",
    cure="Open the file in the tool that reads it, and return an error or a range of pages.",
    api_errors=(
        "media_processing_failed",
        "Could not process image",
        "Could not process PDF",
        "invalid base64 data",
        "The PDF specified",
        "PDF pages may be provided",
    ),
    example=ex.request(ex.assistant(ex.call()), ex.user(ex.result(content=[samples.image(samples.CUT_PNG)]))),
)
