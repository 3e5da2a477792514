import re
from pathlib import Path

from toolmend.cli import serve

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"


def test_the_page_lists_every_option_of_serve_with_its_default():
    listed = dict(re.findall(r"^\| `(--[\w-]+)` \|(.*?)\|", PAGE.read_text(), re.MULTILINE))
    defaults = {option.opts[0]: option.default for option in serve.command.params}
    assert listed.keys() == defaults.keys()
    for flag, default in defaults.items():
        if default is not None and default is not False:
            assert listed[flag].strip() == str(default), flag


def test_every_link_in_the_manual_leads_somewhere_and_the_readme_lists_every_page():
    readme, pages = PAGE.parents[1] / "README.md", sorted(PAGE.parent.glob("*.md"))
    for page in (readme, *pages):
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            slugs = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            assert anchor in slugs, (page.name, path, anchor)
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []
