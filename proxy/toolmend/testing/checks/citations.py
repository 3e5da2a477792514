"""Citations of search results, which must come before the text that cites them."""

from __future__ import annotations

from collections.abc import Iterator

from toolmend.testing.request import Request


def problems(request: Request) -> Iterator[str]:
    if request.continues_thread:
        return
    pages: set[str] = set()
    results = 0
    for block in request.blocks():
        if block.type in ("compaction", "code_execution_tool_result"):
            return  # Either can stand for searches that the history does not show.
        if block.type == "search_result":
            results += 1
        elif block.type == "web_search_tool_result" and isinstance(block.data["content"], list):
            pages.update(str(page.get("url")) for page in block.data["content"] if isinstance(page, dict))
        elif block.type == "text":
            for number, citation in enumerate(block.data.get("citations") or ()):
                if not _is_found(citation, pages, results):
                    yield f"{block.path}.citations.{number}: Could not find search result for citation index."


def _is_found(citation: object, pages: set[str], results: int) -> bool:
    if not isinstance(citation, dict):
        return True
    if citation.get("type") == "web_search_result_location":
        return str(citation.get("url")) in pages
    index = citation.get("search_result_index")
    return not isinstance(index, int) or index < results
