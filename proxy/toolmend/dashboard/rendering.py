"""Templates, and the links that keep a page's filters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup, escape

from toolmend.audit import cures, figures
from toolmend.audit.export import printable
from toolmend.audit.search import clock
from toolmend.dashboard import charts

# The filters that follow the reader from page to page.
KEPT = ("since", "until", "team", "app")
_MAX_SHOWN = 100_000
_CODE = re.compile(r"`([^`]+)`")


class Links:
    """They are relative and every page is at one depth, so the pages work under any prefix."""

    def __init__(self, query: Mapping[str, str]) -> None:
        self._query = query

    def to(self, page: str, **changes: object) -> str:
        kept = {name: self._query[name] for name in KEPT if name in self._query}
        query = urlencode({name: value for name, value in (kept | changes).items() if value})
        return f"./{page}?{query}" if query else f"./{page}"

    def same(self, page: str, /, **changes: object) -> str:
        everything = {name: value for name, value in self._query.items() if name != "before"}
        return self.to(page, **(everything | changes))


def _prose(text: str) -> Markup:
    """Backticks become code. The text is escaped first, since it can hold a client's names."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(printable(text)))))


def _pretty(raw: msgspec.Raw) -> Markup:
    text = msgspec.json.format(bytes(raw) or b"null").decode()
    cut = "\n… `toolmend audit show --format json` prints the rest." if len(text) > _MAX_SHOWN else ""
    return escape(text[:_MAX_SHOWN] + cut)


def _finalize(value: object) -> object:
    # Control and direction characters in a client's text would garble what is around it.
    return printable(value) if type(value) is str else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("toolmend.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "number": "{:,}".format,
    "percent": figures.percent,
    "duration": figures.duration,
    "short": figures.short,
    "size": figures.size,
    "counted": figures.counted,
    "clock": clock,
    "prose": _prose,
    "pretty": _pretty,
    "advice": cures.for_diagnosis,
}
TEMPLATES.globals |= {"charts": charts}
