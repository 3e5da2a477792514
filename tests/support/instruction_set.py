"""The model-labelled tool outputs on which the instruction detector is measured."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

FOLDER = Path(__file__).resolve().parents[1] / "rules" / "instruction_set"


class Item(NamedTuple):
    language: str
    text: str
    data: str  # the text less its instructions

    @property
    def instructs(self):
        return self.text != self.data


def items(part):
    languages = yaml.safe_load((FOLDER / f"{part}.yaml").read_bytes())
    return [
        Item(language, re.sub("[⟦⟧]", "", marked), re.sub("⟦[^⟧]*⟧", "", marked))
        for language, listed in languages.items()
        for marked in listed
    ]


def without(text, found):
    for span in reversed(found):
        text = text[: span.start] + text[span.end :]
    return text
