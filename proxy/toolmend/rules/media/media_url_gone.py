from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.media import samples

RULE = Rule(
    name="media-url-gone",
    kind=Kind.RESCUE,
    summary="The API could not download an image or a document from its URL.",
    why="The API fetches each URL of the history again on later turns, and signed links expire.",
    repair="A note takes the file's place for as long as the URL fails. It does not quote the URL.",
    cure="Send the file itself, or upload it with the Files API.",
    api_errors=("media_download_failed", "Unable to download the file"),
    example=ex.request(
        ex.assistant(ex.call()), ex.user(ex.result(content=[samples.linked("expired/map.png")]))
    ),
)
