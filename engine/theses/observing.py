"""Metrics and evidence."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.engine import tally
from killgate.engine.council.parsing import text_of
from killgate.engine.reading import durations, numbers, strict_json
from killgate.engine.reading.hints import did_you_mean
from killgate.engine.reading.limits import MAX_BYTES
from killgate.engine.site import Site
from killgate.engine.theses import state
from killgate.engine.theses.spec import metric_name
from killgate.store.record import Body

MOST_METRICS = 1000
MAX_EVIDENCE_BYTES = 100 << 20


class Observation(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "observation"
    metric: str
    value: Decimal
    completed: int  # the scope's completed cycles at the time
    source: str = ""


class Evidence(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "evidence"
    note: str = ""
    file: str = ""
    sha256: str = ""


def metric_key(scope: str, metric: str) -> str:
    return f"metric:{scope}:{metric}"


def evidence_key(scope: str) -> str:
    return f"evidence:{scope}"


def pairs(words: Iterable[str]) -> list[tuple[str, object]]:
    found: list[tuple[str, object]] = []
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise KillgateError(f"{word[:80]!r} is not NAME=VALUE.")
        found.append((name, value))
    return found


def observe(
    site: Site,
    scope: str,
    values: Sequence[tuple[str, object]],
    *,
    notes: Sequence[str] = (),
    attachments: Sequence[Path] = (),
    source: str = "",
) -> list[str]:
    """All are recorded or none. Returns hints about names that nearly match a leg's."""
    metrics = _checked(values)
    if sum(map(len, notes)) > MAX_BYTES:
        raise KillgateError("The notes are over the limit of 1 MB.")
    evidence = [Evidence(text_of(note)) for note in notes]
    evidence += [_kept(site, path) for path in attachments]
    with site.write() as tx:
        tally.require_live(tx, scope)
        completed = tally.of(tx, scope).completed
        for name, value in metrics.items():
            tx.append(
                Observation(name, value, completed, source), scope, key=metric_key(scope, name)
            )
        for item in evidence:
            tx.append(item, scope, key=evidence_key(scope))
        thesis = state.current(tx, scope)
    return _near_misses(metrics, thesis.spec.metrics()) if thesis else []


def collect(site: Site, name: str) -> list[str]:
    """Run a `[metrics.NAME]` command, which prints a JSON object or NAME=VALUE lines."""
    from killgate.engine import programs

    source = site.policy(site.read()).metrics[name]
    timeout = durations.seconds(source.timeout)
    ran = programs.run(site.home, source.command, timeout=timeout, scope=source.scope)
    try:
        if ran.problem or not ran.stdout.strip():
            raise ValueError(ran.problem or "it printed nothing")
        if ran.stdout.lstrip().startswith("{"):
            found: Mapping[str, object] = strict_json.loads(ran.stdout)
            values = found.pairs if isinstance(found, strict_json.Repeated) else [*found.items()]
        else:
            values = pairs(line for line in ran.stdout.splitlines() if line.strip())
        return observe(site, source.scope, values, source=f"metrics.{name}")
    except (ValueError, KillgateError) as error:
        raise KillgateError(f"metrics.{name}: {site.masker(site.read())(str(error))}") from None


def _checked(values: Sequence[tuple[str, object]]) -> dict[str, Decimal]:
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


def _kept(site: Site, path: Path) -> Evidence:
    """The ledger gets the hash, and the home a copy: the file itself may be private."""
    with open(path, "rb") as file:
        content = file.read(MAX_EVIDENCE_BYTES + 1)
    if len(content) > MAX_EVIDENCE_BYTES:
        raise KillgateError(f"{path}: evidence is limited to 100 MB a file.")
    digest, folder = hashlib.sha256(content).hexdigest(), site.home.path / "evidence"
    folder.mkdir(mode=0o700, exist_ok=True)
    files.replace(folder / digest, content)
    return Evidence(file=text_of(path.name), sha256=digest)


def _near_misses(observed: Iterable[str], used: list[str]) -> list[str]:
    return [
        f"No leg uses {name}. {hint}"
        for name in observed
        if name not in used and (hint := did_you_mean(name, used))
    ]
