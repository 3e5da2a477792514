"""The dashboard's pages with no server and no browser."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

from toolmend.dashboard.pages import render

_NUMBERS = (
    r'<a class="count[^"]*" href="([^"]+)">(?:All )?([\d,]+)',
    r'<a class="tile" href="([^"]+)"><span>[^<]*</span><strong[^>]*>([\d,]+)<',
    r'<a href="([^"]+)" tabindex="-1"><title>([\d,]+) (?:exchange|call|error)',
)


def get(store, address):
    parts = urlsplit(address)
    page = render(store, parts.path.lstrip("./"), dict(parse_qsl(parts.query)))
    assert page.status == 200, address
    return page.html


def text(store, address):
    main = get(store, address).partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", main)).split())


def numbers(page):
    """Each count that is a link, by its address."""
    found = (pair for pattern in _NUMBERS for pair in re.findall(pattern, page))
    return {(html.unescape(href), int(number.replace(",", ""))) for href, number in found}


def following(page):
    found = re.search(r'<a rel="next" href="([^"]+)"', page)
    return found and html.unescape(found[1])


def rows(store, address):
    """How many a list has over all its pages, and how many its first page says that it has."""
    page = get(store, address)
    said, count = re.search(r'class="total">([\d,]+)', page), 0
    while page:
        count += page.partition("<tbody>")[2].count("<tr>") + page.count('<li class="harm-')
        page = following(page) and get(store, following(page))
    return count, said and int(said[1].replace(",", ""))
