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
