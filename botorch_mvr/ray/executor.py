"""Ray tasks behind the interface of ``concurrent.futures``."""

from collections.abc import Callable
from concurrent import futures
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, TypeVar

import ray

from .connection import connect

T = TypeVar("T")


class RayExecutor(Executor):
    """Evaluates runs as Ray tasks: ``loop.run(objective, executor=RayExecutor())``.

    Args:
        address: As for `RayPool`.
        options: Ray's options for each task, such as ``num_cpus`` or ``num_gpus``. A run is an
            experiment, so one whose worker dies is not repeated unless ``max_retries`` says so.
    """

    def __init__(self, *, address: str | None = None, **options: Any) -> None:
        connect(address)
        self._task = ray.remote(max_retries=0)(lambda call, a, k: call(*a, **k)).options(**options)
        self._running, self._closed = set[Future[Any]](), False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Start a task. Cancelling its future cancels it."""
        if self._closed:
            raise RuntimeError("cannot schedule new futures after shutdown")
        task, future = self._task.remote(fn, args, kwargs), Future[T]()

        def settle(done: Future[T]) -> None:
            if not future.set_running_or_notify_cancel():
                return
            error = done.exception()
            if error is None:
                future.set_result(done.result())
            elif isinstance(error, ray.exceptions.RayTaskError):
                future.set_exception(error.cause)
            elif isinstance(error, ray.exceptions.WorkerCrashedError):
                future.set_exception(error)
            else:
                future.set_exception(BrokenExecutor(f"Ray lost the run: {error}"))

        future.add_done_callback(lambda _: future.cancelled() and ray.cancel(task))
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        task.future().add_done_callback(settle)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more tasks, and wait for the others or cancel them. Ray goes on running."""
        self._closed = True
        for future in list(self._running) if cancel_futures else ():
            future.cancel()
        if wait:
            futures.wait(list(self._running))
