"""See that notices leave even when no watch runs."""

from killgate.engine.site import Site


def hurry(site: Site) -> None:
    """Called after work that may have posted a notice. Never raises, and never holds work up."""
