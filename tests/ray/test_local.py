import ray

from benchmarks.cluster import loopback_cluster
from botorch_mvr import select_batch
from botorch_mvr.ray import RayExecutor, RayPool
from tests import zoo


def test_the_default_ray_is_on_loopback_and_has_no_process_that_reports():
    X, model = zoo.rand(2000, 2), zoo.prior_model(zoo.matern(), 2)
    try:
        with RayPool(X, workers=1) as pool:
            assert select_batch(model, pool, 20).equal(select_batch(model, X, 20))
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        processes = ray._private.worker.global_worker.node.all_processes
        assert "raylet" in processes
        assert "dashboard" not in processes
    finally:
        ray.shutdown()


def test_a_job_joins_the_cluster_that_its_environment_names(monkeypatch):
    with loopback_cluster(1) as cluster:
        assert cluster.address.startswith("127.0.0.1:")
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        assert RayExecutor().submit(pow, 2, 3).result(60) == 8
        assert ray.get_runtime_context().gcs_address == cluster.address
