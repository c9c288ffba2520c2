"""--workers and --scheduler."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from splitwood.cli.terminal import remark
from splitwood.threads import count_threads
from splitwood.wording import counted

_SECONDS_TO_CONNECT = 10


class Workers(NamedTuple):
    processes: int | None = None
    scheduler: str | None = None
    tls_files: dict[str, str] | None = None  # by the names that Dask's Security gives them


def workers_for(
    processes: int | None, scheduler: str | None, ca_file: str | None, cert: str | None, key: str | None
) -> Workers:
    files = {"tls_ca_file": ca_file, "tls_client_cert": cert, "tls_client_key": key}
    given = {name: path for name, path in files.items() if path is not None}
    if given and not scheduler:
        raise ValueError("--tls-ca-file, --tls-cert and --tls-key are for --scheduler.")
    for path in given.values():
        Path(path).open("rb").close()  # OpenSSL wouldn't say which file it can't read
    return Workers(processes, scheduler, given or None)


def _ignore_ctrl_c() -> None:
    """A terminal sends it to the workers too, but it is this process that stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def cluster_of(workers: Workers) -> Iterator[Any]:
    """None without any."""
    if not any(workers):
        yield None
        return
    if find_spec("distributed") is None:
        raise ModuleNotFoundError("Workers need Dask. Install Splitwood with its dask extra.")
    from splitwood.distributed.cluster.worker_group import Cluster

    with _started(workers.processes) if workers.processes else _joined(workers) as client:
        count = len(client.nthreads())
        remark(
            f"Fitting on {counted(count, 'worker')}." if count else "Waiting for the cluster to get a worker."
        )
        yield Cluster(client)


@contextmanager
def _started(processes: int) -> Iterator[Any]:
    """Whoever can join a Dask cluster can run code as its owner, so only this process gets the key."""
    import dask
    from distributed import Client, LocalCluster, Security

    if find_spec("cryptography") is None:
        raise ModuleNotFoundError("--workers needs cryptography. Install Splitwood with its dask extra.")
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


def _joined(workers: Workers) -> Any:
    """Dask's configuration supplies the TLS files that the options don't."""
    from distributed import Client, Security

    address, security = str(workers.scheduler), Security(**workers.tls_files or {})
    wants_tls = bool(workers.tls_files or security.require_encryption)
    if wants_tls and "://" not in address:
        address = f"tls://{address}"
    is_tls = address.startswith(("tls://", "wss://"))
    if wants_tls and not is_tls:
        raise ValueError(f"TLS is asked for, but {address} isn't encrypted. Give a tls:// address.")
    if is_tls and not (security.tls_ca_file and security.tls_client_cert):
        raise ValueError(
            f"{address} needs --tls-ca-file, --tls-cert and --tls-key, or distributed.comm.tls in Dask's "
            "configuration."
        )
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
