"""The faults to repair in one request, arranged for the code that rebuilds it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from toolmend.engine import wording
from toolmend.rules import duplicate_id, invalid_id, missing_result, reused_id
from toolmend.rules.base import Fault, Rule
from toolmend.rules.instruction_in_result import signed_results
from toolmend.rules.proof import Proofs
from toolmend.wire.blocks import Block, Message, id_text
from toolmend.wire.request import Request
from toolmend.wire.splice import Path
from toolmend.wire.turns import Round

_RENAMING = (invalid_id.RULE, duplicate_id.RULE, reused_id.RULE)


class NoFaithfulRepair(Exception):
    def __init__(self, rule: Rule, fault: Fault) -> None:
        super().__init__(rule.name)
        self.rule, self.fault = rule, fault


class Plan:
    def __init__(
        self,
        request: Request,
        proofs: Proofs,
        fix: list[tuple[Rule, Fault]],
        leave: Iterable[tuple[Rule, Fault]],
    ) -> None:
        self.request = request
        self.proofs = proofs
        self.paths: dict[Rule, list[Path]] = defaultdict(list)  # faults outside the messages
        self._on: dict[Block | Message, set[Rule]] = defaultdict(set)
        self._fixed_in: set[tuple[Rule, int]] = set()
        for rule, fault in fix:
            if fault.subject is None:
                self.paths[rule].append(fault.path)
            else:
                self._on[fault.subject].add(rule)
                self._fixed_in.add((rule, fault.subject.round))
        self._left_in = {(rule, fault.subject.round if fault.subject else -1) for rule, fault in leave}
        self.declined: set[Path] = set()  # optional repairs that would have done harm
        self.signed = set(signed_results(request, proofs))
        self.rounds = {subject.round for subject in (*self._on, *self.signed)}
        self.new_ids = self._new_ids()
        if self.new_ids:
            self.rounds.update(
                result.round for result in request.history.results if result.call in self.new_ids
            )
        for number, results in request.pairing.early.items():
            if any(self.touches(result) for result in results):
                self.rounds.add(number)
        if self._on or self.signed:
            # The runs of a mixed message are written out together, or not at all.
            self.rounds.update(run.round for run in request.history.partial)

    def fixes(self, subject: Block | Message, rule: Rule) -> bool:
        return rule in self._on.get(subject, ())

    def touches(self, subject: Block | Message) -> bool:
        return subject in self._on

    def changes_said(self, current: Round) -> bool:
        """Whether the assistant's messages need rebuilding. A missing result alone does not touch them."""
        if current.number in self.request.pairing.early or any(message.partial for message in current.said):
            return True
        subjects = (*current.said, *current.said_blocks)
        return any(self._on[subject] != {missing_result.RULE} for subject in subjects if subject in self._on)

    def fixes_in(self, round_number: int, rule: Rule) -> bool:
        return (rule, round_number) in self._fixed_in

    def leaves_in(self, round_number: int, rule: Rule) -> bool:
        """Whether the policy wants a fault left as it is. Round -1 is the request as a whole."""
        return (rule, round_number) in self._left_in

    def _new_ids(self) -> dict[Block, str]:
        rounds = self.request.history.rounds
        return {
            call: wording.new_id(id_text(call.id), number, position)
            for number in self.rounds
            for position, call in enumerate(rounds[number].calls)
            if call in self._on and not self._on[call].isdisjoint(_RENAMING)
        }
