"""Start a Ray that talks to no other machine, or join a cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node

_LOOPBACK = ("127.0.0.1:", "localhost:", "[::1]:")


@contextmanager
def on_loopback() -> Iterator[None]:
    """Keep any Ray that is started or joined within the block on this machine.

    Ray has no public switch for that. It replaces 127.0.0.1 by the machine's outward address; and
    its API server asks cloud metadata services about the machine, even with usage reporting off.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(Node, "start_api_server"),
    ):
        yield


def connect(address: str | None) -> None:
    """Use the Ray that this process is connected to, join ``address``, or start one.

    Without an address, that in ``RAY_ADDRESS`` is joined, as a cluster sets it for its jobs.
    """
    if ray.is_initialized():
        if address not in (None, "auto", "local", ray.get_runtime_context().gcs_address):
            raise ValueError(f"Ray is running already, so it cannot join {address}.")
        return
    address = address or os.environ.get(ray_constants.RAY_ADDRESS_ENVIRONMENT_VARIABLE) or "local"
    if address == "local":
        with on_loopback():
            ray.init("local", include_dashboard=False)
    elif address.startswith(_LOOPBACK):
        with on_loopback():
            ray.init(address)
    else:
        ray.init(address)
