"""A Ray cluster of single-core node processes on loopback."""

from contextlib import contextmanager

import ray
from ray.cluster_utils import Cluster

from botorch_mvr.ray.connection import on_loopback

_NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 2**29}


@contextmanager
def loopback_cluster(nodes):
    """Yield the cluster."""
    with on_loopback():
        cluster = Cluster(initialize_head=True, head_node_args=_NODE | {"include_dashboard": False})
        for _ in range(nodes - 1):
            cluster.add_node(**_NODE)
    try:
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()
