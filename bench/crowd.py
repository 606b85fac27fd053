"""Hundreds of decisions at once, each before five seats that take a second."""

import asyncio
import json
import multiprocessing
import re
import statistics
import time

import scratch
from measuring import row

import killgate

from support.council import table
from support.models import completion


def at_once(stage):
    context = multiprocessing.get_context("spawn")
    ports = context.SimpleQueue()
    # In a process of its own, so that its work is not counted as killgate's.
    server = context.Process(target=_serve, args=(ports,), daemon=True)
    server.start()
    settings = {
        "provider": "openai",
        "model": "gpt-4o",
        "base_url": f"http://127.0.0.1:{ports.get()}",
    }
    seats = "".join(table("[council.seats]", name=name, **settings) for name in scratch.SEATS)
    scratch.new_home(stage.folder / "crowd", seats)
    try:
        with killgate.Governor(stage.folder / "crowd") as governor:
            _crowd(governor, 1)
            one, _ = _medians(governor, 1)
            hundred, cpu_in_hundred = _medians(governor, 100)
            _, cpu_in_five_hundred = _medians(governor, 500)
    finally:
        server.terminate()
    row("100 decisions at once", hundred, "one decision", one, at_most=2.5)
    row("CPU for each of 500 at once", cpu_in_five_hundred, "for each of 100", cpu_in_hundred)


def _medians(governor, count):
    walls, cpus = zip(*(_crowd(governor, count) for _ in range(3)), strict=True)
    return statistics.median(walls), statistics.median(cpus)


def _crowd(governor, count):
    """The seconds that they all took, and the CPU time for each. A refusal ends the benchmark."""

    async def decide(number):
        async with governor.guard(f"post number {number}"):
            pass

    async def decide_all():
        await asyncio.gather(*map(decide, range(count)))

    began, cpu_before = time.perf_counter(), time.process_time()
    asyncio.run(decide_all())
    return time.perf_counter() - began, (time.process_time() - cpu_before) / count


def _serve(ports):
    body = json.dumps(completion("openai", json.dumps(scratch.votes()[0]))).encode()
    response = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    async def answer(reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"(?i)content-length: (\d+)", head):
                    await reader.readexactly(int(length[1]))
                    await asyncio.sleep(1)
                writer.write(response)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def listen():
        server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
        ports.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(listen())
