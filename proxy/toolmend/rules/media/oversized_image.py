from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.media import samples

RULE = Rule(
    name="oversized-image",
    kind=Kind.RESCUE,
    summary="The API refused an image as too large, in pixels or in bytes.",
    why="Full-page screenshots and photos pass its limits. The limit on pixels falls once a request has many "
    "images, so an image that was taken on earlier turns can be refused later.",
    repair="Every image over the limit that the API states is scaled down. One that cannot be gives way to "
    "a note.",
    cure="Scale images down in the tool that makes them. The API shrinks large ones before the model sees "
    "them anyway.",
    api_errors=("image_dimensions_too_large", "image dimensions exceed max allowed size", "image exceeds "),
    example=ex.request(
        ex.assistant(ex.call()), ex.user(ex.result(content=[samples.image(samples.WIDE_PNG)]))
    ),
)
