"""Record the metrics that a thesis is judged by, and the evidence that goes with them."""

import hashlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from killgate.core import durations, files, numbers
from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine import programs
from killgate.engine.council.parsing import text_of
from killgate.engine.council.vote_keys import pairs_of
from killgate.engine.parsing import strict_json
from killgate.engine.parsing.limits import MAX_BYTES
from killgate.engine.records import scope_totals, theses
from killgate.engine.records.theses import Evidence, Observation, evidence_key, metric_key
from killgate.engine.records.thesis_spec import metric_name
from killgate.engine.workspace.workspace import Workspace

MOST_METRICS = 1000
MAX_EVIDENCE_BYTES = 100 << 20


def split_pairs(words: Iterable[str]) -> list[tuple[str, object]]:
    """Split NAME=VALUE words into names and values."""
    values: list[tuple[str, object]] = []
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise KillgateError(f"{word[:80]!r} is not NAME=VALUE.")
        values.append((name, value))
    return values


def observe(
    workspace: Workspace,
    scope: str,
    values: Sequence[tuple[str, object]],
    *,
    notes: Sequence[str] = (),
    attachments: Sequence[Path] = (),
    source: str = "",
) -> list[str]:
    """Record metrics, notes and files in one commit, so that all are recorded or none.

    Returns a hint for each name that nearly matches one that the thesis uses.
    """
    metrics = _parse_metrics(values)
    if sum(map(len, notes)) > MAX_BYTES:
        raise KillgateError("The notes are over the limit of 1 MB.")
    evidence = [Evidence(text_of(note)) for note in notes]
    evidence += [_store_evidence(workspace, path) for path in attachments]
    with workspace.write() as tx:
        scope_totals.require_live(tx, scope)
        completed = scope_totals.of(tx, scope).completed
        for name, value in metrics.items():
            observation = Observation(name, value, completed, source)
            tx.append(observation, scope, key=metric_key(scope, name))
        for item in evidence:
            tx.append(item, scope, key=evidence_key(scope))
        thesis = theses.current(tx, scope)
    return _near_misses(metrics, thesis.spec.metrics()) if thesis else []


def collect(workspace: Workspace, name: str) -> list[str]:
    """Run a `[metrics.NAME]` command, and `observe` the JSON or NAME=VALUE lines that it prints."""
    source = workspace.policy(workspace.read()).metrics[name]
    timeout = durations.seconds(source.timeout)
    ran = programs.run(workspace.home, source.command, timeout=timeout, scope=source.scope)
    try:
        if ran.problem or not ran.stdout.strip():
            raise ValueError(ran.problem or "it printed nothing")
        if ran.stdout.lstrip().startswith("{"):
            values = list(pairs_of(strict_json.loads(ran.stdout)))
        else:
            values = split_pairs(line for line in ran.stdout.splitlines() if line.strip())
        return observe(workspace, source.scope, values, source=f"metrics.{name}")
    except (ValueError, KillgateError) as error:
        mask = workspace.masker(workspace.read())
        raise KillgateError(f"metrics.{name}: {mask(str(error))}") from None


def _parse_metrics(values: Sequence[tuple[str, object]]) -> dict[str, Decimal]:
    if len(values) > MOST_METRICS:
        raise KillgateError(f"At most {MOST_METRICS:,} metrics can be observed at once.")
    metrics: dict[str, Decimal] = {}
    for written, value in values:
        name = metric_name(written)
        try:
            number = numbers.parse(str(value))
        except KillgateError as error:
            raise KillgateError(f"{name}: {error}") from None
        if metrics.setdefault(name, number) != number:
            raise KillgateError(f"{name} is given twice, with different values.")
    return metrics


def _store_evidence(workspace: Workspace, path: Path) -> Evidence:
    """Copy a file into the home. The ledger gets only its hash, as the file may be private."""
    with open(path, "rb") as file:
        content = file.read(MAX_EVIDENCE_BYTES + 1)
    if len(content) > MAX_EVIDENCE_BYTES:
        raise KillgateError(f"{path}: evidence is limited to 100 MB a file.")
    digest = hashlib.sha256(content).hexdigest()
    folder = workspace.home.path / "evidence"
    folder.mkdir(mode=0o700, exist_ok=True)
    files.replace(folder / digest, content)
    return Evidence(file=text_of(path.name), sha256=digest)


def _near_misses(observed: Iterable[str], used: list[str]) -> list[str]:
    return [
        f"No leg uses {name}. {hint}"
        for name in observed
        if name not in used and (hint := did_you_mean(name, used))
    ]
