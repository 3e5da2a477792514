"""Where Claude is served, and what each platform keeps outside the body."""

from __future__ import annotations

import base64
import binascii
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from toolmend.wire.errors import Unreadable
from toolmend.wire.splice import Node, encode

# "other" serves plain Messages under /anthropic, as Foundry and Mantle do, and does not say which it is.
Platform: TypeAlias = Literal[
    "anthropic", "bedrock", "vertex", "foundry", "mantle", "aws", "google_cloud", "other"
]

_FEWER_FEATURES = ("bedrock", "mantle", "vertex")
_COUNTED_BODY = ("input", "invokeModel", "body")


class Envelope(NamedTuple):
    """What a request says in its path and headers."""

    platform: Platform = "anthropic"
    model: str | None = None
    stream: bool = False
    betas: tuple[str, ...] = ()

    @property
    def has_newest_features(self) -> bool:
        """Whether a repair may add a system message or a beta. Neither is confirmed on these."""
        return self.platform not in _FEWER_FEATURES

    @property
    def is_invoke_model(self) -> bool:
        """Bedrock's own format: betas go in the body, and a token count holds its request in base64."""
        return self.platform == "bedrock" and self.model is not None

    @property
    def takes_urls(self) -> bool:
        """Whether an image or a document may be given by its URL."""
        return self.platform not in _FEWER_FEATURES


FIRST_PARTY = Envelope()


class OtherFormat(Unreadable):
    """A body for a model route that is in another format: Converse, another vendor's, a text completion."""


def counted_body(wrapper: bytes) -> bytes:
    """The request inside Bedrock's token count."""
    try:
        value = msgspec.json.decode(wrapper)
    except (ValueError, RecursionError):
        raise Unreadable("it is not JSON") from None
    match value:
        case {"input": {"invokeModel": {"body": str(text)}, **others}} if not others:
            try:
                return base64.b64decode(text)
            except (binascii.Error, ValueError):
                raise Unreadable("its `body` is not base64") from None
    raise OtherFormat("it counts a body in another format")


def with_counted_body(wrapper: bytes, body: bytes) -> bytes:
    return Node(wrapper).patch({_COUNTED_BODY: encode(body)})


def as_token_count(body: bytes) -> bytes:
    return encode({"input": {"invokeModel": {"body": body}}})
