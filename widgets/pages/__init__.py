"""The console's pages, one module each. A page listed here gets a tab, a key and help."""

from killgate.widgets.page import Page
from killgate.widgets.pages.agents import AgentsPage
from killgate.widgets.pages.council import CouncilPage
from killgate.widgets.pages.health import HealthPage
from killgate.widgets.pages.inbox import InboxPage
from killgate.widgets.pages.jobs import JobsPage
from killgate.widgets.pages.ledger import LedgerPage
from killgate.widgets.pages.overview import OverviewPage
from killgate.widgets.pages.stats import StatsPage
from killgate.widgets.pages.theses import ThesesPage

_IN_TAB_ORDER: tuple[type[Page], ...] = (
    AgentsPage,
    OverviewPage,
    CouncilPage,
    ThesesPage,
    HealthPage,
    InboxPage,
    JobsPage,
    LedgerPage,
    StatsPage,
)
PAGES = {page.NAME: page for page in _IN_TAB_ORDER}
