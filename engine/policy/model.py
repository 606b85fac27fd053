"""The whole policy, and its record."""

from functools import lru_cache
from typing import ClassVar

from msgspec import Struct

from killgate.engine.council.settings import Briefing, Budget, Council
from killgate.engine.notify.settings import Notify
from killgate.engine.policy.lever_settings import Audit, Hook, Routine, check_mirrors
from killgate.engine.policy.values import EnvName, Name
from killgate.engine.sre.settings import Sre
from killgate.engine.theses.settings import Metrics, Publish
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer


class Store(Struct, frozen=True):
    url_env: EnvName | None = None
    host: Name | None = None  # this machine's name on the ledger, if not its own


class Policy(Struct, frozen=True):
    council: Council = Council()
    briefing: Briefing | None = None
    budget: Budget = Budget()
    notify: Notify = Notify()
    routines: dict[Name, Routine] = {}
    mirrors: dict[str, tuple[str, ...]] = {}
    hook: Hook = Hook()
    audit: Audit = Audit()
    sre: Sre = Sre()
    metrics: dict[Name, Metrics] = {}
    publish: Publish | None = None
    store: Store = Store()

    def __post_init__(self) -> None:
        check_mirrors(self.mirrors)


class Applied(Body, frozen=True):
    kind: ClassVar[str] = "policy"
    id: str  # a digest of the settings, so comments and layout do not change it
    source: str  # a digest of the file, to tell when edits are waiting
    secret_names: tuple[str, ...]
    policy: Policy


def key(node: str) -> str:
    return f"policy:{node}"


def in_force(reader: Reader, node: str) -> Applied:
    record = reader.last(key(node))
    if record is None and not isinstance(reader, Writer):  # replay, from before this host joined
        record = next(iter(reader.find(Applied.kind, limit=1, newest_first=True)), None)
    if record is None:
        raise LedgerError(
            "The ledger holds no policy for this home. Run `killgate verify`, then "
            "`killgate recover` if it is damaged, or else `killgate apply`."
        )
    return _decoded(record)


@lru_cache(maxsize=16)
def _decoded(record: Record) -> Applied:
    return record.read(Applied)
