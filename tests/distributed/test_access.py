"""Who may join a cluster, and what a fit does without workers. Every cluster here is the test's own."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import dask
import psutil
import pytest
from distributed import Client, LocalCluster, Security

from samples import PENGUINS, ROOT
from splitwood import progress
from splitwood.distributed.cluster import connect, worker_group
from spread import FEATURES, Booster, partition_at, shop

FIT = "fit", PENGUINS, "--target", "species", "--set", "max_depth=1", "--set", "prune=None"


@contextmanager
def own_cluster(count, **options):
    here = {"host": "127.0.0.1", "protocol": "tls" if options else "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=count, threads_per_worker=1, processes=False, **here, **options) as cluster:
        yield cluster


def listening():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {one.laddr for process in processes for one in process.net_connections() if one.status == "LISTEN"}


def test_a_cluster_that_the_command_starts_is_its_own():
    before = listening()
    with connect.connect(connect.make_cluster_options({"workers": 1}), print) as cluster:
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
        address, known = cluster._client.scheduler.address, cluster._client.scheduler_info()
        assert all(one.startswith("tls://") for one in [address, *known["workers"]])
        for place, security in (address.replace("tls", "tcp"), None), (address, Security.temporary()):
            with pytest.raises((OSError, RuntimeError)):
                Client(place, security=security, timeout=1, set_as_default=False)
        for node in known, *known["workers"].values():
            for page in "health", "json/identity.json", "info/main/logs.html":
                with pytest.raises(HTTPError, match="404"):
                    build_opener(ProxyHandler({})).open(
                        f"http://127.0.0.1:{node['services']['dashboard']}/{page}"
                    )


def test_the_docs_example_listens_on_loopback(monkeypatch):
    monkeypatch.chdir(ROOT)
    example = re.search(r"```python\n(.*?)\n    model =", Path("docs/large-tables.md").read_text(), re.S)[1]
    before, names = listening(), {"listening": listening}
    exec(f"{example}\n    found = listening()", names)
    assert {address.ip for address in names["found"] - before} == {"127.0.0.1"}


def test_a_scheduler_with_tls(cli, monkeypatch):
    security = Security.temporary()
    Path("cert.pem").write_text(security.tls_client_cert)
    Path("key.pem").write_text(security.tls_client_key)
    Path("other.pem").write_text(Security.temporary().tls_client_cert)
    files = "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--tls-ca-file"
    settings = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    with own_cluster(1, security=security) as cluster:
        address = cluster.scheduler_address
        for place in address, address.removeprefix("tls://"):
            assert "on 1 worker" in cli(*FIT, "--scheduler", place, *files, "cert.pem").err
        with dask.config.set({f"distributed.comm.tls.{key}": path for key, path in settings.items()}):
            assert "on 1 worker" in cli(*FIT, "--scheduler", address).err
        monkeypatch.setattr(connect, "_SECONDS_TO_CONNECT", 1)
        for words, message in [
            (["--scheduler", address], "needs --tls-ca-file"),
            (["--scheduler", address, *files, "other.pem"], "these certificates"),
            (["--scheduler", address, *files, "key.pem"], "must be PEM"),
            (["--scheduler", address, *files, "none.pem"], "none.pem: No such file"),
            (["--scheduler", address.replace("tls", "tcp"), *files, "cert.pem"], "isn't encrypted"),
            ([*files, "cert.pem"], "are for --scheduler"),
        ]:
            assert message in cli(*FIT, *words, ok=False).err


def test_no_worker_ever_comes(cli):
    frame = partition_at(table := shop(), [2000])
    with dask.config.set({"splitwood.worker-timeout": "1s"}), own_cluster(0) as cluster:
        assert "no workers for" in cli(*FIT, "--scheduler", cluster.scheduler_address, ok=False).err
        with Client(cluster):
            for y in frame.two, table.two:
                with pytest.raises(ConnectionError, match="no workers"):
                    Booster().fit(frame[FEATURES], y)


@pytest.mark.parametrize("when", [0, 0.12, 0.45])
def test_the_last_worker_leaves(when, monkeypatch):
    monkeypatch.setattr(worker_group, "_SECONDS_FOR_A_NEW_WORKER", 1)
    frame = partition_at(shop(), [1000, 2000])
    with dask.config.set({"splitwood.worker-timeout": "1s"}), own_cluster(1) as cluster, Client(cluster):

        def leave(done):
            if done > when and cluster.workers:
                cluster.scale(0)
                cluster.sync(cluster._correct_state)

        with progress.reported_to(leave), pytest.raises(ConnectionError, match="no workers"):
            Booster(n_estimators=20, cv=2).fit(frame[FEATURES], frame.two)


def test_python_exits_cleanly_after_a_worker_in_its_process_left_a_fit(request):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, "-k", "last_worker_leaves"]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
