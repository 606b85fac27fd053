"""The signals that have to be measured: the memory service, processes, and the user's own."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine import programs
from killgate.engine.policy.model import Applied
from killgate.engine.reading.durations import seconds
from killgate.engine.site import Site
from killgate.engine.sre import signals
from killgate.engine.sre.records import Reading, against
from killgate.engine.sre.settings import CHROME, MEMORY, Hindsight, Probe
from killgate.engine.sre.watched import Finder

_RECALL = {"query": "health check", "budget": "low", "max_tokens": 64}


class Gauge(NamedTuple):
    every: float
    measure: Callable[[], Reading]


def gauges(site: Site, applied: Applied) -> dict[str, Gauge]:
    sre, folder = applied.policy.sre, site.home.path
    local, remote = seconds(sre.local_every), seconds(sre.remote_every)
    found = {}
    if service := signals.memory_service(applied.policy):
        found[MEMORY] = Gauge(remote, partial(_recall, site, service, seconds(sre.hindsight_ping)))
    if sre.chrome:
        found[CHROME] = Gauge(local, Finder(folder, sre.chrome.pid_file, sre.chrome.process))
    for name, probe in sre.probes.items():
        if probe.pid_file or probe.process:
            gauge = Gauge(local, Finder(folder, probe.pid_file, probe.process))
        else:
            gauge = Gauge(remote, partial(_command if probe.command else _page, site, probe))
        found[name] = gauge._replace(every=seconds(probe.every)) if probe.every else gauge
    return {
        name: Gauge(gauge.every, partial(_finished, site, applied, gauge.measure))
        for name, gauge in found.items()
    }


def _finished(site: Site, applied: Applied, measure: Callable[[], Reading]) -> Reading:
    """Dated, and masked, as it may be shown before it is recorded."""
    began, reading = site.clock(), measure()
    detail = reading.detail and site.secrets.masker(applied.secret_names)(reading.detail)
    return replace(reading, at=began, detail=detail[:300].encode(errors="replace").decode())


def _recall(site: Site, service: Hindsight, limit: float) -> Reading:
    from killgate.engine import web

    url = web.hindsight_url(service.url, service.bank, "memories/recall")
    return _timed(site, url, service.api_key_env, limit, timeout=2 * limit, body=_RECALL)


def _page(site: Site, probe: Probe) -> Reading:
    url, limit = probe.url or site.secrets.get(str(probe.url_env)), seconds(probe.timeout)
    if not url:
        return _no_secret(probe.url_env)
    return _timed(site, url, probe.api_key_env, limit, timeout=limit)


def _timed(
    site: Site, url: str, key_env: str | None, limit: float, *, timeout: float, body: object = None
) -> Reading:
    from killgate.engine import web

    key = site.secrets.get(key_env) if key_env else None
    if key_env and not key:
        return _no_secret(key_env)
    method, limit_ms = "POST" if body else "GET", round(1000 * limit)
    try:
        web.trust()  # not to be timed
        began = time.monotonic()
        web.fetch(method, url, timeout=timeout, key=key, body=body, status_only=not body)
    except KillgateError as error:
        return Reading("breach", None, limit_ms, str(error))
    return against(round(1000 * (time.monotonic() - began)), limit_ms)


def _command(site: Site, probe: Probe) -> Reading:
    ran = programs.run(site.home, probe.command or (), timeout=seconds(probe.timeout))
    if not ran.started:  # that says nothing of the thing that it was to look at
        return Reading("unknown", detail=ran.problem)
    said = ran.stdout.strip().partition("\n")[0]
    detail = ": ".join(filter(None, (ran.problem, said)))
    return Reading("breach" if ran.problem else "ok", not ran.problem, detail=detail)


def _no_secret(name: str | None) -> Reading:
    return Reading("unknown", detail=f"{name} is not in the environment or secrets.env")
