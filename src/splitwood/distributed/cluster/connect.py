"""Starts a Dask cluster on this machine, or joins one."""

import logging
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from splitwood.arrays import is_whole
from splitwood.notices import InputError, Notice, Notify, Option
from splitwood.threads import count_threads
from splitwood.wording import counted

_SECONDS_TO_CONNECT = 10
_MOST_WORKERS = 1024
# Each keyword's name in Dask's Security.
_TLS_KEYWORDS = {"tls_ca_file": "tls_ca_file", "tls_cert": "tls_client_cert", "tls_key": "tls_client_key"}
_TLS_OPTIONS = Option("tls_ca_file"), ", ", Option("tls_cert"), " and ", Option("tls_key")
CLUSTER_KEYWORDS = ("workers", "scheduler", *_TLS_KEYWORDS)


class ClusterOptions(NamedTuple):
    workers: int | None
    scheduler: str | None
    tls_files: dict[str, str]  # by the names that Dask's Security gives them

    @property
    def is_given(self) -> bool:
        return bool(self.workers or self.scheduler)


def make_cluster_options(options: Mapping[str, Any]) -> ClusterOptions:
    """Check those of the `options` that are CLUSTER_KEYWORDS, and return them as ClusterOptions."""
    workers, scheduler = options.get("workers"), options.get("scheduler")
    if workers is not None and not (is_whole(workers) and 1 <= workers <= _MOST_WORKERS):
        fault = f" takes a whole number from 1 to {_MOST_WORKERS}, not {workers!r}."
        raise InputError("bad_option", Option("workers"), fault)
    if not isinstance(scheduler, str | None):
        raise InputError("bad_option", Option("scheduler"), f" takes an address, not {scheduler!r}.")
    if workers and scheduler:
        advice = "Give ", Option("workers"), " to start a cluster here or ", Option("scheduler")
        raise InputError("conflicting_options", advice, " to join one, not both.")
    files = {
        name: os.fsdecode(options[key]) for key, name in _TLS_KEYWORDS.items() if options.get(key) is not None
    }
    if files and not scheduler:
        raise InputError("bad_option", _TLS_OPTIONS, " are for ", Option("scheduler"), ".")
    for path in files.values():
        Path(path).open("rb").close()  # OpenSSL wouldn't say which file it can't read
    return ClusterOptions(workers, scheduler, files)


def _ignore_ctrl_c() -> None:
    """Make a worker ignore Ctrl-C. A terminal sends it to the workers too, but the client stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def connect(options: ClusterOptions, notify: Notify) -> Iterator[Any]:
    """Yield the Cluster that the options ask for, or None if they ask for none."""
    if not options.is_given:
        yield None
        return
    if find_spec("distributed") is None:
        raise ModuleNotFoundError("Workers need Dask. Install Splitwood with its dask extra.")
    from splitwood.distributed.cluster.worker_group import Cluster

    with _started(options.workers) if options.workers else _joined(options) as client:
        count = len(client.nthreads())
        text = (
            f"Fitting on {counted(count, 'worker')}." if count else "Waiting for the cluster to get a worker."
        )
        notify(Notice("cluster", text))
        yield Cluster(client)


@contextmanager
def _started(processes: int) -> Iterator[Any]:
    """Start a local cluster with a temporary TLS key, and yield its client.

    Whoever can join a Dask cluster can run code as its owner, so only this process gets the key.
    """
    import dask
    from distributed import Client, LocalCluster, Security

    if find_spec("cryptography") is None:
        raise ModuleNotFoundError(
            "Starting workers needs cryptography. Install Splitwood with its dask extra."
        )
    # Even without a dashboard, Dask serves its logs and a proxy over HTTP, which asks for no key.
    no_pages = {f"distributed.{role}.http.routes": list[str]() for role in ("scheduler", "worker")}
    with (
        dask.config.set(no_pages),
        LocalCluster(
            n_workers=processes,
            threads_per_worker=max(1, count_threads(None) // processes),
            host="127.0.0.1",
            security=Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, timeout=_SECONDS_TO_CONNECT) as client,
    ):
        client.register_worker_callbacks(_ignore_ctrl_c)
        yield client


def _joined(options: ClusterOptions) -> Any:
    """Return a client of the scheduler. Dask's configuration supplies any TLS files that aren't given."""
    from distributed import Client, Security

    address, security = str(options.scheduler), Security(**options.tls_files)
    wants_tls = bool(options.tls_files or security.require_encryption)
    if wants_tls and "://" not in address:
        address = f"tls://{address}"
    is_tls = address.startswith(("tls://", "wss://"))
    if wants_tls and not is_tls:
        raise ValueError(f"TLS is asked for, but {address} isn't encrypted. Give a tls:// address.")
    if is_tls and not (security.tls_ca_file and security.tls_client_cert):
        advice = ", or distributed.comm.tls in Dask's configuration."
        raise InputError("bad_option", f"{address} needs ", _TLS_OPTIONS, advice)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise ValueError(
            f"The TLS files must be PEM certificates and the key that goes with yours: {error}."
        ) from None
    try:
        return Client(address, security=security, timeout=_SECONDS_TO_CONNECT)
    except OSError:
        hint = " with these certificates" if is_tls else ""
        raise ValueError(f"No Dask scheduler answers at {address}{hint}.") from None
