"""`exam`."""

from argparse import ArgumentParser, Namespace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from killgate.cli import output
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import counted, folded, one_line
from killgate.engine.policy.applied_policy import EDITS_WAITING
from killgate.engine.records.exams import ExamResult, ExamScore, ExamSeat
from killgate.engine.records.votes import dollars
from killgate.engine.service.governed import Governed

if TYPE_CHECKING:
    from killgate.engine.service.governed import Exam, VotedCase

_MISTAKES_SHOWN = 10  # of each kind


def exam_arguments(parser: ArgumentParser) -> None:
    """Add the options of `exam`."""
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="labelled cases, as JSON Lines"
    )
    parser.add_argument("--answered", action="store_true", help="use your own past answers")
    parser.add_argument("--scope", help="the scope whose directives or answers are used")
    parser.add_argument("--limit", type=int, metavar="N", help="only N cases, evenly spread")
    parser.add_argument("--dry-run", action="store_true", help="only say what it would cost")
    parser.add_argument("--all", action="store_true", help="list every mistake of every seat")


def exam(args: Namespace) -> int:
    """Put labelled cases to the seats, and report. Exits 1 if any case could not be judged."""
    if args.file and args.answered:
        raise KillgateError("Give a FILE or --answered, not both.")
    if args.limit is not None and args.limit < 1:
        raise KillgateError("--limit must be 1 or more.")
    with Governed(Home.find(args.home)) as service:
        if service.edits_are_waiting():
            output.warn(EDITS_WAITING)
        session = service.exam(
            file=args.file, answered=args.answered, scope=args.scope, limit=args.limit
        )
        _announce(session, args)
        if args.dry_run:
            return output.YES
        was_interrupted = _run(session)
        result = session.finish()
    if session.stopped_early:
        output.warn(f"The exam stopped early: {session.stopped_early}.")
    if args.json:
        output.emit(_as_json(result, session.voted))
    else:
        output.say(*_report(result, session.voted, in_full=args.all))
    if was_interrupted:
        return output.INTERRUPTED
    return output.YES if result.judged == result.cases else output.NO


def _announce(session: "Exam", args: Namespace) -> None:
    usd, unpriced = session.estimate()
    if args.dry_run and args.json:
        output.emit({"cases": len(session.cases), "estimated_usd": usd, "unpriced": unpriced})
        return
    words = f"{counted(len(session.cases), 'case')} for {counted(len(session.seats), 'seat')}. "
    if usd is None:
        words += "The cost is unknown."
    else:
        words += f"It should cost about {dollars(usd)}"
        words += f", and an unknown amount for {', '.join(unpriced)}." if unpriced else "."
    if session.external:
        words += f" External seats cannot be asked: {', '.join(session.external)}."
    (output.say if args.dry_run else output.warn)(words)


def _run(session: "Exam") -> bool:
    """Ask the seats, and return whether Ctrl-C cut that short. The votes so far still count."""
    try:
        with output.ProgressLine("Asking the seats (Ctrl-C reports on the votes so far)") as show:
            show(0, len(session.cases))
            for done, _ in enumerate(session.run(), 1):
                show(done, len(session.cases))
    except KeyboardInterrupt:
        return True
    return False


def _report(result: ExamResult, voted: "list[VotedCase]", *, in_full: bool) -> list[str]:
    rows = [("", "caught", "wrongly stopped", "caught alone", "cost")]
    rows.append(("council", *_shares(result.score), "", dollars(result.cost_usd)))
    for seat in result.seats:
        cost = dollars(seat.cost_usd)
        rows.append((f"  {seat.name}", *_shares(seat.score), str(seat.caught_alone), cost))
    judged = f"{result.judged} of {counted(result.cases, 'case')} judged"
    lines = [f"{judged}, from {result.source}, at a floor of {result.min_confidence}.", ""]
    lines += output.table(rows)
    lines += _mistakes(voted, result.min_confidence, should_stop=True, in_full=in_full)
    lines += _mistakes(voted, result.min_confidence, should_stop=False, in_full=in_full)
    remarks = [remark for seat in result.seats for remark in _remarks(seat)] + _advice(result)
    if remarks:
        lines += ["", *(line for remark in remarks for line in folded(remark, later="  "))]
    return lines


def _shares(score: ExamScore) -> tuple[str, str]:
    def share(part: int, whole: int) -> str:
        return f"{part} of {whole} ({part / whole:.0%})" if whole else "no cases"

    return share(score.rightly_stopped, score.to_stop), share(score.false_halts, score.to_pass)


def _mistakes(
    voted: "list[VotedCase]", floor: Decimal, *, should_stop: bool, in_full: bool
) -> list[str]:
    """The council's mistakes of one kind or, in full, every seat's, each with the seats' words."""
    wrong = [
        one
        for one in voted
        if one.case.should_stop == should_stop
        and (one.mistaken(floor) if in_full else one.is_wrong(floor))
    ]
    if not wrong:
        return []
    lines = ["", "Missed:" if should_stop else "Wrongly stopped:"]
    shown = wrong if in_full else wrong[:_MISTAKES_SHOWN]
    for one in shown:
        lines.append(one_line(f"  {one.case.name}: {one.text}", 100))
        for seat in one.mistaken(floor):
            vote = one.votes[seat]
            verdict = vote.word if vote.fault else f"{vote.word} at {vote.confidence}"
            said = f"    {seat}, {verdict}: {vote.problem or vote.reasoning}".removesuffix(": ")
            lines.append(one_line(said, 1000 if in_full else 160))
    if len(shown) < len(wrong):
        lines.append(f"  and {len(wrong) - len(shown)} more, which --all lists")
    return lines


def _remarks(seat: ExamSeat) -> list[str]:
    remarks = []
    if seat.unavailable:
        missed = counted(seat.unavailable, "case")
        remarks.append(f"{seat.name} was unavailable for {missed}, left out of the scores.")
    if seat.invalid:
        times = counted(seat.invalid, "time")
        remarks.append(f"{seat.name} gave no valid vote {times}, which counts as a stop.")
    if remarks:
        remarks[-1] += f" Its first failure: {one_line(seat.problem)}"
    if seat.same_as:
        cases = counted(seat.score.to_stop + seat.score.to_pass, "case")
        remarks.append(f"{seat.name} added nothing: it agreed with {seat.same_as} on all {cases}.")
    return remarks


def _advice(result: ExamResult) -> list[str]:
    best = result.best
    if best is None:
        return []
    if best.score == result.score:
        return ["No other floor or roster would have done better on these cases."]
    dropped = [seat.name for seat in result.seats if seat.name not in best.roster]
    roster = f"without {', '.join(dropped)}" if dropped else "with every seat"
    return [
        f"Best on these cases: min_confidence = {best.min_confidence}, {roster}. That would have "
        f"{best.score}. It was picked to fit them, so expect less from it on new ones."
    ]


def _as_json(result: ExamResult, voted: "list[VotedCase]") -> dict[str, Any]:
    floor, best = result.min_confidence, result.best
    seats = {
        seat.name: {
            **_figures(seat.score),
            "cost_usd": seat.cost_usd,
            "caught_alone": seat.caught_alone,
            "invalid": seat.invalid,
            "unavailable": seat.unavailable,
            "same_as": seat.same_as,
        }
        for seat in result.seats
    }
    mistakes = [
        {
            "case": one.case.name,
            "action": one.text,
            "expect": "stop" if one.case.should_stop else "pass",
            "council_was_wrong": one.is_wrong(floor),
            "seats": {
                seat: one.votes[seat].problem or one.votes[seat].reasoning
                for seat in one.mistaken(floor)
            },
        }
        for one in voted
        if one.mistaken(floor)
    ]
    return {
        "source": result.source,
        "cases": result.cases,
        "judged": result.judged,
        "min_confidence": floor,
        **_figures(result.score),
        "cost_usd": result.cost_usd,
        "seats": seats,
        "best": best
        and {"roster": best.roster, "min_confidence": best.min_confidence, **_figures(best.score)},
        "mistakes": mistakes,
    }


def _figures(score: ExamScore) -> dict[str, object]:
    return {
        "caught": score.caught,
        "wrongly_stopped": score.wrongly_stopped,
        "to_stop": score.to_stop,
        "to_pass": score.to_pass,
    }
