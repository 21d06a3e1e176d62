"""A Dask scheduler, or a worker of the one at the given address. It prints its own address."""

import asyncio
import sys

from distributed import Scheduler, Worker

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "port": 0,
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
}


def stay_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and arguments[1][0] != "127.0.0.1":
        raise PermissionError(f"{arguments[1]} is not on loopback")


async def main(scheduler=None):
    node = Worker(scheduler, nthreads=1, **ON_LOOPBACK) if scheduler else Scheduler(**ON_LOOPBACK)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    asyncio.run(main(*sys.argv[1:]))
