import hashlib
import json
import sys
from unittest import mock

import pytest

import toolmend
from tests.support.files import b64, document, holding, image, linked, pdf, picture
from toolmend.engine.body import review_body
from toolmend.policy.loading import parse_policy
from toolmend.rules.helpers.examples import MARKER, assistant, call, request, result, text, user
from toolmend.rules.media import notes
from toolmend.testing.validation import refusal
from toolmend.wire.platforms import Envelope

PNG, PDF, JPEG = b64(picture()), b64(pdf()), b64(picture(kind="JPEG"))
CSV = "item;price\r\ncafé;2\r\n"
SVG = '<svg xmlns="http://www.w3.org/2000/svg"/>'
URL = "https://example.com/a.png"
AWS_KEY = "AKIA" + "Q7RT2MNB4XCV5LKJ"


def plain(data, **fields):
    return {"type": "document", "source": notes.text_source(data), **fields}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "depot://a", **fields}}


def in_result(*blocks, **fields):
    return request(assistant(call()), user(result(content=list(blocks), **fields)))


def in_turn(*blocks):
    return request(assistant("Show me."), user(*blocks))


def mended(sent):
    assert refusal(sent)
    review = toolmend.review(sent)
    body = json.loads(review.body)
    assert refusal(body) is None
    assert not toolmend.review(body).changed
    return body["messages"][-1]["content"], {each.rule for each in review.findings if each.action == "fix"}


CASES = {
    "wrong label": ("media-label", image(label="image/jpeg"), image()),
    "image/jpg": ("media-label", image(JPEG, "image/jpg"), image(JPEG, "image/jpeg")),
    "capitals": ("media-label", image(label="IMAGE/PNG"), image()),
    "gif": ("media-label", image(picture(kind="GIF")), image(picture(kind="GIF"), "image/gif")),
    "webp": ("media-label", image(picture(kind="WEBP")), image(picture(kind="WEBP"), "image/webp")),
    "camel case": (
        "media-label",
        {"type": "image", "source": {"mediaType": "image/png", "data": PNG}},
        image(),
    ),
    "octet-stream": ("media-label", document(label="application/octet-stream"), document()),
    "text/csv": (
        "media-label",
        {"type": "document", "source": {**plain(CSV)["source"], "media_type": "text/csv"}},
        plain(CSV),
    ),
    "prefix": ("media-data-url", image(f"data:image/jpeg;base64,{PNG}", "image/jpeg"), image()),
    "as url": ("media-data-url", linked(f"data:application/pdf;base64,{PDF}", "document"), document()),
    "two prefixes": ("media-data-url", image("data:image/png;base64," * 2 + PNG), image()),
    "python bytes": ("media-data-url", image(str(PNG.encode())), image()),
    "quoted": ("media-data-url", document(f'"{PDF}"'), document()),
    "encoded twice": ("media-data-url", image(JPEG.encode()), image(JPEG, "image/jpeg")),
    "encoded url": ("media-data-url", image(f"data:application/pdf;base64,{PDF}".encode()), document()),
    "percent": ("media-data-url", linked("data:image/svg+xml;utf8,%3Csvg/%3E"), plain("<svg/>")),
    "pdf as image": ("media-block-type", image(PDF, transformations={}), document()),
    "image as pdf": ("media-block-type", document(PNG), image()),
    "titled image": ("media-block-type", document(PNG, title="Plan"), holding(image(), title="Plan")),
    "svg": ("media-block-type", image(SVG.encode()), plain(SVG)),
    "svg not encoded": ("media-block-type", image(SVG, "image/svg+xml"), plain(SVG)),
    "csv with bom": (
        "media-block-type",
        document(CSV.encode("utf-8-sig"), "text/csv", title="A"),
        plain(CSV, title="A"),
    ),
    "csv in utf-16": ("media-block-type", document(CSV.encode("utf-16"), "text/csv"), plain(CSV)),
    "csv from excel": ("media-block-type", document(CSV.encode("cp1252"), "text/csv"), plain(CSV)),
    "no data": ("empty-media", image(""), text(notes.EMPTY)),
    "no source": ("empty-media", {"type": "image", "source": {"type": "base64"}}, text(notes.EMPTY)),
    "empty with title": ("empty-media", document("", title="A"), plain(notes.EMPTY, title="A")),
    "tiff as png": ("unsupported-media", image(picture(kind="TIFF")), text(notes.UNSUPPORTED)),
    "binary": (
        "unsupported-media",
        document(bytes(range(256)), "application/msword"),
        text(notes.UNSUPPORTED),
    ),
    "mcp image": ("foreign-block", {"type": "image", "data": PNG, "mimeType": "image/jpeg"}, image()),
    "mcp audio": (
        "foreign-block",
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        text(notes.AUDIO),
    ),
    "mcp text": ("foreign-block", resource(text="Aisle 4."), plain("Aisle 4.", title="depot://a")),
    "mcp blob": ("foreign-block", resource(blob=PDF), document(title="depot://a")),
    "mcp link": (
        "foreign-block",
        {"type": "resource_link", "uri": "depot://a", "_meta": {}},
        plain('{"type": "resource_link", "uri": "depot://a"}'),
    ),
    "image_url": (
        "foreign-block",
        {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
        linked(URL),
    ),
    "input_image": (
        "foreign-block",
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
        image(),
    ),
    "openai file": (
        "foreign-block",
        {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
        document(title="a.pdf"),
    ),
    "openai file id": ("foreign-block", {"type": "input_file", "file_id": "file-1"}, text(notes.ELSEWHERE)),
    "input_text": ("foreign-block", {"type": "input_text", "text": "Hi."}, text("Hi.")),
    "langchain": ("foreign-block", {"type": "image", "data": PNG, "mime_type": "image/png"}, image()),
}


@pytest.mark.parametrize(("rule", "sent", "wanted"), CASES.values(), ids=CASES)
def test_a_block_is_mended_in_a_turn_and_in_a_result(rule, sent, wanted):
    marker = {"cache_control": MARKER}
    assert mended(in_turn(sent | marker)) == ([wanted | marker], {rule})
    assert mended(in_result(text("Here."), sent)) == ([result(content=[text("Here."), wanted])], {rule})


def test_inside_a_document_text_stays_text_and_a_pdf_follows():
    sent = holding(image(label="image/gif"), image(SVG.encode()), image(PDF), image(""))
    wanted = [holding(image(), text(SVG), text(notes.FOLLOWS), text(notes.EMPTY)), document()]
    assert mended(in_turn(sent))[0] == wanted
    assert mended(in_result(sent))[0] == [result(content=wanted)]
    assert (
        toolmend.review(in_result(sent)).findings[0].path == "messages.2.content.0.content.0.source.content.0"
    )


@pytest.mark.parametrize(
    "content", [image(), image(label="image/gif"), {"type": "image", "data": PNG, "mimeType": "image/png"}]
)
def test_one_image_as_a_results_content_gets_a_list(content):
    assert mended(request(assistant(call()), user(result(content=content))))[0] == [result(content=[image()])]


def test_an_image_among_plain_values_is_mended_too():
    assert mended(in_result("Here.", image(label="image/gif")))[0] == [
        result(content=[text("Here."), image()])
    ]


def test_a_file_in_an_error_result_follows_it_as_tool_output():
    (_, output), _ = mended(in_result(text("Failed."), image(SVG.encode()), is_error=True))
    assert output["title"].startswith("Tool output") and output["source"]["data"] == SVG


def test_a_new_document_has_citations_where_the_others_do():
    cited = {"citations": {"enabled": True}}
    assert mended(in_turn(plain("A", **cited), image(PDF)))[0] == [plain("A", **cited), document(**cited)]


def test_only_the_label_changes():
    block = '{ "source":{"data" : "%s", "media_type":"image\\/%s","type":"base64"},"type":"image", "n":1.10}'
    sent = '{"messages":[{"role":"user","content":[%s]}]}' % block  # noqa: UP031
    data = JPEG.replace("/", "\\/")
    assert toolmend.review(sent % (data, "png")).body.decode() == (sent % (data, "jpeg")).replace(
        "e\\/j", "e/j"
    )
    assert not toolmend.review(sent % (data, "jpeg")).findings


@pytest.mark.parametrize(
    "block",
    [
        image(b"\0" * 64),
        image(picture()[:30]),
        document(b"Content-Type: application/pdf\r\n\r\n" + pdf()),
        {"type": "image", "source": {"type": "file", "file_id": "file_1"}},
        {"type": "image", "source": {"type": "bucket", "data": ""}},
        {"type": "audio", "source": {"type": "base64", "media_type": "audio/wav", "data": "AAAA"}},
        {"type": "file", "name": "a.txt", "url": "https://example.com/a.txt"},
        {"type": "resource", "id": 7},
    ],
)
def test_what_only_the_api_can_judge_is_left(block):
    assert not toolmend.review(in_result(block)).findings


def test_a_valid_file_is_never_decoded():
    sent = in_result(image(), image(JPEG, "image/jpeg"), document(), holding(image()))
    with mock.patch("binascii.a2b_base64") as decode, mock.patch.dict(sys.modules, {"PIL": None}):
        review = toolmend.review(sent)
    assert not (decode.called or review.findings or review._crashes)


@pytest.mark.parametrize(
    ("secrets", "action"), [("redact", "fix"), ("reject", "reject"), ("observe", "observe")]
)
@pytest.mark.parametrize("block", [image(f"key={AWS_KEY}".encode()), resource(blob=b64(AWS_KEY.encode()))])
def test_text_that_becomes_a_document_is_searched_for_secrets(block, secrets, action):
    review = toolmend.review(in_result(block), parse_policy(f"version: 1\nsecrets: {secrets}".encode()))
    assert [each.action for each in review.findings if each.rule == "secret"] == [action]
    assert (AWS_KEY.encode() in review.body) == (secrets == "observe")


def test_a_batch_is_mended_item_by_item():
    items = [{"custom_id": str(n), "params": in_turn(block)} for n, block in enumerate([image(), image(PDF)])]
    review = toolmend.review({"requests": items})
    assert [each.path for each in review.findings] == ["requests.1.params.messages.2.content.0"]
    assert json.loads(review.body)["requests"][1]["params"] == in_turn(document())


def test_no_url_source_is_made_for_a_platform_that_has_none():
    sent = json.dumps(in_turn({"type": "image_url", "image_url": URL})).encode()
    review = review_body(sent, toolmend.Policy(), "messages", envelope=Envelope("vertex"))
    assert json.loads(review.body) == in_turn(text(notes.ELSEWHERE))


@pytest.mark.parametrize(
    "turn",
    [
        assistant({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}, call()),
        assistant({"type": "reasoning_content", "reasoning_content": {"text": "Hm."}}, call()),
        assistant(call()) | {"reasoning_content": "Hm.", "reasoning_details": None},
    ],
)
def test_another_providers_reasoning_goes(turn):
    sent = request(turn, user(result()))
    assert mended(sent)[1] == {"foreign-reasoning"}
    assert json.loads(toolmend.review(sent).body) == request(assistant(call()), user(result()))


def test_an_empty_text_part_goes():
    sent = request(
        assistant({"type": "output_text", "text": ""}, call()),
        user(result(), {"type": "input_text", "text": " "}),
    )
    assert json.loads(toolmend.review(sent).body) == request(assistant(call()), user(result()))


def test_the_notes_are_frozen():
    """Live conversations hold thinking that is bound to them. If this fails, undo the change."""
    names = "EMPTY UNSUPPORTED AUDIO ELSEWHERE FOLLOWS CORRUPT LOCKED TOO_LONG TOO_LARGE GONE"
    wording = "\n".join(getattr(notes, name) for name in names.split())
    assert hashlib.sha256(wording.encode()).hexdigest()[:16] == "8a1f04e7602ed232"


def test_a_pdf_after_a_long_preamble_is_left_to_the_api():
    sent = in_result(document(b"Content-Type: x\r\n" * 120 + pdf()))
    assert refusal(sent) is None and not toolmend.review(sent).changed
