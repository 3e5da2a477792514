"""What the catalogue says about a name in a stored record, which another release may have written."""

from __future__ import annotations

from typing import NamedTuple

from toolmend.rules.base import Symptom
from toolmend.rules.catalogue import CATALOGUE


class Advice(NamedTuple):
    title: str
    cure: str
    severity: int = 1  # as `Symptom.severity`


# The rule's own cure is to declare the instruction, which this application has done.
_DECLARED = Advice("A declared instruction was moved out of a tool result.", "None is needed.")


def for_diagnosis(kind: str) -> Advice:
    entry = CATALOGUE.get(kind)
    return (
        Advice(entry.summary, entry.cure, entry.severity) if isinstance(entry, Symptom) else Advice(kind, "")
    )


def for_rule(name: str, action: str) -> Advice:
    if (name, action) == ("instruction-in-result", "fix"):
        return _DECLARED
    entry = CATALOGUE.get(name)
    return Advice(entry.summary, entry.cure) if entry else Advice(name, "Its exchanges say more.")
