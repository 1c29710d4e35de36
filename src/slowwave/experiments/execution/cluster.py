"""Runs on a Dask cluster. Data goes out and results come back, so no disk need be shared."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from slowwave.core.errors import InputError, SlowwaveError, needs_extra
from slowwave.data.datasets.sources import cache_folder
from slowwave.data.samples import DataSet
from slowwave.experiments.config import plugins
from slowwave.experiments.execution.inputs import data_requests, load_data
from slowwave.experiments.execution.job import Attempt, Job, attempt
from slowwave.experiments.protocol import Context
from slowwave.experiments.results.store import Store

with needs_extra("cluster"):
    import distributed

CONNECT_SECONDS = 15


def run_on_cluster(
    jobs: Sequence[Job], store: Store, address: str, checkpoint_every: float
) -> Iterator[tuple[Job, str | None]]:
    """The scheduler gives the runs of a worker that dies to another."""
    with _connect(address) as client, warnings.catch_warnings():
        # Data travels in the graph on purpose: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        for path in {path for job in jobs for path in plugins.loose_files(job.cell.method)}:
            client.upload_file(str(path), load=True)
        requests = {request for job in jobs for request in data_requests(job.cell)}
        data = {r: client.submit(_hold, load_data(r), pure=False) for r in requests}
        futures = {}
        for job in jobs:
            sets = [data[request] for request in data_requests(job.cell)]
            futures[client.submit(_attempt, job, sets, checkpoint_every, pure=False)] = job
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            if future.cancelled():
                raise SlowwaveError(f"Lost the cluster at {address}. Run again to go on.")
            error = future.exception()
            ended = job.failure(error) if error else future.result()
            future.release()
            ended.save(store)
            yield job, ended.error


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error


def _hold(data: DataSet) -> DataSet:
    return data


def _attempt(job: Job, data: Sequence[DataSet], checkpoint_every: float) -> Attempt:
    """Checkpoints stay in the worker's own cache, where a worker of that machine finds them."""
    scratch = Store(cache_folder() / "cluster")
    with scratch.working_on(job.name) as checkpoint:
        (ended,) = attempt([job], [Context(data, checkpoint, checkpoint_every)])
        scratch.forget(job.name)
    return ended
