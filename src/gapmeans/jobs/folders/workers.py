"""The Dask cluster that a folder's job runs on."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, KilledWorker, LocalCluster

from gapmeans.blocks.distributed import current_client
from gapmeans.blocks.local import thread_count
from gapmeans.errors import InputError
from gapmeans.messages import Option

PRIVATE: dict[str, Any] = {
    "protocol": "tcp://",
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}
"""The settings of a local cluster that no other machine can reach, and that has no dashboard."""
CONNECT_SECONDS, WORKER_SECONDS = 10, 60


def _connect(stack: ExitStack, address: str) -> Client:
    try:
        client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, or leave out ",
            Option("scheduler"),
            " to work on this machine.",
        ) from None
    try:
        client.wait_for_workers(1, WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The scheduler at {address!r} has no workers. Start some with `dask worker {address}`."
        ) from None
    return client


@contextmanager
def workers(address: str | None, n_jobs: int | None = None) -> Iterator[None]:
    """Run the body on the scheduler at `address`, or the current client, or a cluster of its own.

    The kernels and polars release the GIL, so its own cluster is one worker with many threads.
    """
    with ExitStack() as stack:
        client = current_client() if address is None else _connect(stack, address)
        if client is None:
            size = {"n_workers": 1, "threads_per_worker": thread_count(n_jobs)}
            cluster = stack.enter_context(LocalCluster(processes=False, **size, **PRIVATE))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        try:
            with client.as_current():
                yield
        except KilledWorker:
            raise InputError(
                "Workers died repeatedly on one task, most likely for want of memory. "
                "Give them more, or use fewer threads, clusters or columns."
            ) from None
