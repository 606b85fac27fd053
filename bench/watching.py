"""The watch's memory over a year of passes, on a clock that is moved by hand."""

import time

import psutil
import scratch
from measuring import row

from killgate.core.home import Home
from killgate.engine.watch.scheduler import InlinePool
from killgate.engine.watch.watch import Watch
from killgate.engine.workspace.workspace import Workspace

_HOURLY = '[sre]\nlocal_every = "1h"\nrecord_every = "1h"\nremote_every = "1h"\n'


def year(stage):
    scratch.new_home(stage.folder / "watched", scratch.EXTERNAL + _HOURLY)
    now, memory = [time.time()], {}
    with Workspace(Home(stage.folder / "watched"), clock=lambda: now[0]) as workspace:
        watch = Watch(workspace, InlinePool())
        for day in range(1, 366):
            for _ in range(24):
                now[0] += 3600
                watch.tick()
            memory[day] = psutil.Process().memory_info().rss / 2**20
    work, show = "The watch's memory after a year of hourly passes", "{:.1f} MiB".format
    row(work, memory[365], "half a year", memory[182], at_most=1.05, show=show)
