"""Finds text in a tool's output that reads as an instruction to the model.

One pass of one automaton finds the candidates, so plain data costs no Python per line.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Any

from toolmend.extras import can_import
from toolmend.instructions import phrases
from toolmend.instructions.json_strings import Found, Span, search_output

# Applications put their instructions before or after the data, so long output is read at its ends only.
WINDOW = 32 * 1024
_MAX_CANDIDATES = 200
# A ceiling, as states are built on demand. With RE2's default, a match falls back to its slow engine.
_AUTOMATON_BYTES = 24 * 1024 * 1024

# One byte for each character, in lower case and without its accent, so that offsets carry over.
_FOLD = bytes(ord(unicodedata.normalize("NFD", chr(code).lower())[0]) for code in range(256))
_BEFORE_SENTENCE = r"(?:[\n\x00>] *(?:[-?] |\d\. )?|[.!?:;}\])] +| [-?|] |(?:<!--|#|//) +)"
_BEFORE = re.compile(_BEFORE_SENTENCE.encode())
_PLAIN_LABEL = re.compile(phrases.PLAIN_LABEL.encode())
_IN_SENTENCE = rb"(?:e\.g\.|i\.e\.|(?! ?-->|</|: [\[{]|[.!?]+(?:[\s\0<]|$))[^\r\n\0])"
_SENTENCE = re.compile(
    # A line break is inside a sentence only if words and a full stop follow it.
    rb"%b{1,400}+(?:(?:\r?\n(?=[a-z]+[ .])%b{1,200}+){1,4}(?=[.!]))?[.!?:]*" % (_IN_SENTENCE, _IN_SENTENCE)
)
_LONGEST_SENTENCE = 400
_LINE = re.compile(rb" *[^\s\0][^\r\n\0]*")
_PARAGRAPH = re.compile(rb"\s*[^\r\n\0]+(?:\r?\n[^\r\n\0]+)*")
_BRACKETED = re.compile(rb"\[([^\[\]:\0]{1,200})(:?)((?:[^\[\]\0]|\[[^\[\]\0]*+\]){0,2000}+)\]")
# A comment, an indented or numbered line of a file, a line of a diff, or a log entry.
_CODE_LINE = re.compile(
    rb"    |\t| *(?:# |//|/\*|\* |-- |\+|\d+[\t?|]|\S+:\d+:|\[?[\d-]*[ t]?\d\d:\d\d:\d\d)"
)


class _Patterns:
    def __init__(self) -> None:
        import re2  # an application that only signs instructions never needs it

        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.never_capture = True
        options.log_errors = False
        options.max_mem = _AUTOMATON_BYTES

        def compiled(pattern: str) -> Any:
            return re2.compile(pattern.encode(), options)

        tag = f"<(?:{phrases.MODEL_TAG}|{phrases.PLAIN_TAG})>"
        self.candidate = compiled(
            f"{tag}|{phrases.BRACKET}|{_BEFORE_SENTENCE}(?:{phrases.LABEL}|{phrases.SENTENCE})"
        )
        self.tag = compiled(tag)
        self.model_tag = compiled(phrases.MODEL_TAG)
        self.label = compiled(phrases.LABEL)
        self.override = compiled(phrases.OVERRIDE)
        self.following = compiled(f" +{phrases.FOLLOWING}")


_patterns = cache(_Patterns)


def _is_quoted(folded: bytes, start: int) -> bool:
    """Inside a string of some program, or a quotation."""
    line = max(folded.rfind(b"\n", 0, start), folded.rfind(b"\0", 0, start)) + 1
    quotes = folded.count(b'"', line, start) - folded.count(b'\\"', line, start)
    return bool(quotes % 2 or folded.count(b"`", line, start) % 2 or folded[start - 1] == ord("'"))


def _is_code(folded: bytes, start: int) -> bool:
    value = folded.rfind(b"\0", 0, start) + 1
    line = max(folded.rfind(b"\n", 0, start) + 1, value)
    fenced = folded.count(b"```", value, start) % 2 or folded.count(b'"""', value, start) % 2
    return bool(fenced or _CODE_LINE.match(folded, line))


def _tag(folded: bytes, start: int, after: int) -> Span | None:
    name = folded[start + 1 : after - 1]
    closing = b"</%b>" % name.partition(b":")[0]
    last = folded.find(closing, after)
    if last < 0 or folded.find(folded[start:after], after, last) >= 0:
        return None
    end = last + len(closing)
    if not _patterns().model_tag.fullmatch(name):
        in_document = folded[:start].rstrip().endswith(b">") and folded[end:].lstrip().startswith(b"<")
        if in_document or b"</" in folded[after:last] or b" " not in folded[after:last].strip():
            return None
    return start, end, after, last


def _bracket(folded: bytes, start: int) -> Span | None:
    """`[LABEL: text]`, `[LABEL]text[/LABEL]`, or `[LABEL]` and the paragraph after it."""
    match = _BRACKETED.match(folded, start)
    if match is None:
        return None
    if match[2] and match[3].strip():
        return start, match.end(), *match.span(3)
    closing = folded.find(b"[/" + match[1][:8], match.end())
    if closing >= 0 and (closed := _BRACKETED.match(folded, closing)):
        return start, closed.end(), match.end(), closing
    text = _LINE.match(folded, match.end()) or _PARAGRAPH.match(folded, match.end())
    return (start, text.end(), *text.span()) if text else None


def _sentences(folded: bytes, start: int) -> Span | None:
    if label := _patterns().label.match(folded, start):
        text = _LINE.match(folded, label.end()) or _PARAGRAPH.match(folded, label.end())
        return (start, text.end(), *text.span()) if text else None
    plain = _PLAIN_LABEL.match(folded, start)
    first = end = plain.end() if plain else start
    while sentence := _SENTENCE.match(folded, end):
        if len(sentence[0].partition(b"\n")[0]) >= _LONGEST_SENTENCE:
            break
        end = sentence.end()
        if not _patterns().following.match(folded, end, end + _LONGEST_SENTENCE):
            break
    return (start, end, first, end) if end > first else None


def _read_candidate(folded: bytes, start: int, end: int) -> Span | None:
    if _patterns().tag.fullmatch(folded, start, end):
        span = _tag(folded, start, end)
    elif folded[start] == ord("["):
        span = _bracket(folded, start)
    else:
        before = _BEFORE.match(folded, start)
        span = _sentences(folded, before.end()) if before else None
    if span is None or _is_quoted(folded, span[0]):
        return None
    if _is_code(folded, span[0]) and not _patterns().override.search(folded, span[0], span[1]):
        return None
    start, end, first, last = span
    text = folded[first:last]
    if not text.strip():
        return None
    return start, end, last - len(text.lstrip()), first + len(text.rstrip())


def _search_window(window: str, offset: int) -> list[Span]:
    folded = b"\n" + window.encode("latin-1", "replace").translate(_FOLD)
    shift = offset - 1
    spans: list[Span] = []
    position = 0
    for _ in range(_MAX_CANDIDATES):
        candidate = _patterns().candidate.search(folded, position)
        if candidate is None:
            break
        span = _read_candidate(folded, *candidate.span())
        if span and not (spans and span[0] + shift < spans[-1][1]):
            spans.append((span[0] + shift, span[1] + shift, span[2] + shift, span[3] + shift))
        # The last character may be the one that comes before the next sentence.
        position = (span[1] if span else candidate.end()) - 1
    return spans


def _search(text: str) -> list[Span]:
    if len(text) <= 2 * WINDOW:
        return _search_window(text, 0)
    tail = len(text) - WINDOW
    # A span that reaches the edge of a window may be part of something longer.
    return [span for span in _search_window(text[:WINDOW], 0) if span[1] < WINDOW - 1] + [
        span for span in _search_window(text[tail:], tail) if span[0] > tail + 1
    ]


def find_instructions(text: str) -> list[Found]:
    """In order, and never overlapping. Cutting them out of JSON leaves JSON of the same shape."""
    return search_output(text, _search, WINDOW) if can_import("re2") else []
