"""Put an exam's cases to the seats, worded just as the gate would word them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.core.threads import run_in_thread
from killgate.engine import web
from killgate.engine.council import excerpt, pricing, prompt, round
from killgate.engine.council.exam import scoring
from killgate.engine.council.exam.cases import ExamCase
from killgate.engine.council.exam.scoring import VotedCase
from killgate.engine.council.providers.registry import base_url
from killgate.engine.policy.settings import Seat
from killgate.engine.records import directives, exams
from killgate.engine.records.votes import Vote, known_cost
from killgate.engine.workspace.workspace import Workspace

_CASES_AT_ONCE = 4
_MOST_FAILURES = 5  # in a row, after which a seat is asked no more
_CHARACTERS_PER_TOKEN = 3.5
_TOKENS_PER_ANSWER = 400  # a short vote, after a little thinking


class CostEstimate(NamedTuple):
    """What an exam is likely to cost."""

    usd: Decimal | None
    unpriced: list[str]  # the seats that are not in `usd`


class Exam:
    """One run of some cases past the seats of the policy in force."""

    def __init__(self, workspace: Workspace, cases: Sequence[ExamCase], source: str) -> None:
        self.cases = cases
        self.voted: list[VotedCase] = []
        self.stopped_early = ""  # why, if it did
        self._workspace = workspace
        self._source = source
        self._applied = workspace.applied(workspace.read())
        self._policy = self._applied.policy
        self._failures: Counter[str] = Counter()
        council = self._policy.council
        self.seats = council.askable
        self.external = [seat.name for seat in council.seats if seat not in self.seats]
        if not self.seats:
            raise KillgateError(
                "The council has no seat that killgate can ask. Add one to killgate.toml, and run "
                "`killgate apply`."
            )

    def estimate(self) -> CostEstimate:
        """Guess the cost from the length of the prompts. It asks no seat."""
        length = sum(len(json.dumps(self._request(case))) for case in self.cases) / len(self.cases)
        length += len(prompt.for_model(self.seats[0], {"question": "action"}).system)
        tokens_in = int(length / _CHARACTERS_PER_TOKEN)
        each = {
            seat.name: pricing.forecast(seat, tokens_in, _TOKENS_PER_ANSWER) for seat in self.seats
        }
        per_case = known_cost(each.values())
        return CostEstimate(
            usd=None if per_case is None else per_case * len(self.cases),
            unpriced=[name for name, cost in each.items() if cost is None],
        )

    def run(self) -> Iterator[VotedCase]:
        """Yield each case once its votes are in. It spends about a day's budget at most."""
        # A model on this machine answers one request at a time, and the rest would time out.
        at_once = 1 if any(map(_is_local, self.seats)) else _CASES_AT_ONCE
        cap, spent = self._policy.budget.usd_per_day, Decimal(0)
        waiting = iter(enumerate(self.cases))
        under_way: set[Future[VotedCase]] = set()
        while True:
            for place, case in islice(waiting, at_once - len(under_way)):
                under_way.add(run_in_thread(partial(self._vote_on, place, case)))
            if not under_way:
                return
            done, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            for future in done:
                voted = future.result()
                self.voted.append(voted)
                spent += known_cost(vote.cost_usd for vote in voted.votes.values()) or 0
                yield voted
            is_unfinished = len(self.voted) + len(under_way) < len(self.cases)
            if cap is not None and spent > cap and is_unfinished:
                self.stopped_early = "it has cost more than a day's budget"
                waiting = iter(enumerate(()))

    def finish(self) -> exams.ExamResult:
        """Score the cases that were voted on, and record the result if any could be judged."""
        self.voted.sort(key=lambda voted: voted.place)
        roster = [seat.name for seat in self.seats]
        floor = self._policy.council.min_confidence
        seats = scoring.seat_results(self.voted, roster, floor)
        result = exams.ExamResult(
            source=self._source,
            cases=len(self.cases),
            at=self._workspace.clock(),
            policy=self._applied.id,
            min_confidence=floor,
            score=scoring.council_score(self.voted, floor),
            seats=seats,
            best=scoring.best_choice(self.voted, roster, floor),
            cost_usd=known_cost(seat.cost_usd for seat in seats),
        )
        if not result.judged:
            return result
        with self._workspace.write() as tx:
            tx.append(result, GLOBAL, key=exams.KEY)
        return result

    def _vote_on(self, place: int, case: ExamCase) -> VotedCase:
        request = self._request(case)
        if self._policy.briefing and case.charter is None:
            request["briefing"], _ = round.briefing_for(
                self._workspace, self._policy, case.action.scope, case.action.text
            )
        votes = {
            seat.name: Vote(seat.name, fault="unavailable", problem="it failed too often")
            for seat in self.seats
        }
        asked = [seat for seat in self.seats if self._failures[seat.name] < _MOST_FAILURES]
        commands = {seat.name for seat in asked if seat.command}
        mask = self._workspace.masker(self._workspace.read())
        for reply in round.replies(self._workspace, self._policy, asked, request):
            vote = round.as_vote(reply, own_cost=reply.seat in commands)
            votes[vote.seat] = replace(
                vote, reasoning=mask(vote.reasoning), problem=mask(vote.problem), raw=""
            )
            has_failed = vote.fault == "unavailable"
            self._failures[vote.seat] = self._failures[vote.seat] + 1 if has_failed else 0
        return VotedCase(place, case, mask(case.action.summary()), votes)

    def _request(self, case: ExamCase) -> dict[str, Any]:
        """What the seats are told. Nothing in it shows the answer, or that this is an exam."""
        reader, council = self._workspace.read(), self._policy.council
        standing = directives.standing(reader, case.action.scope) if case.charter is None else []
        mask = self._workspace.masker(reader)
        shown = case.recorded or excerpt.of(case.messages, council.max_context, mask)
        return {
            **round.about(case.action),
            "scope": case.action.scope,
            "cycle": None,
            "attempt": 1,
            "purpose": "action",
            "charter": council.charter if case.charter is None else case.charter,
            "directives": [directive.text for directive in standing],
            "thesis": None,
            "recent_halts": [],
            "briefing": "",
            **({"conversation": shown} if shown else {}),
        }


def _is_local(seat: Seat) -> bool:
    return seat.provider == "ollama" or (not seat.command and web.is_loopback(base_url(seat)))
