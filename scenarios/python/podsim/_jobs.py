"""Runs the simulator on a thread of its own, so that the caller's thread can draw progress and hear Ctrl-C."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from podsim import _core
from podsim._partition import stop_children

T = TypeVar("T")

_QUIET_S = 0.5
_PERIOD_S = 0.1
_BAR = "{l_bar}{bar:30}| {elapsed}, {remaining} left"


def run_job(name: str, work: Callable[[_core.Job], T]) -> T:
    """An exception in the caller's thread, such as KeyboardInterrupt, comes at once, and the work stops soon after."""
    job, pool = _core.Job(), ThreadPoolExecutor(1, "podsim")
    try:
        future = pool.submit(work, job)
        if not wait([future], _QUIET_S).done and _is_watched():
            _draw_progress(name, job, future)
        return future.result()
    except KeyboardInterrupt:
        stop_children()
        raise
    finally:
        job.cancel()
        pool.shutdown(wait=False)


def with_progress(name: str, items: Sequence[T]) -> Iterator[T]:
    """For work that must stay on the caller's thread."""
    from tqdm import tqdm

    yield from tqdm(items, desc=name, leave=False, delay=_QUIET_S, bar_format=_BAR) if _is_watched() else items


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _draw_progress(name: str, job: _core.Job, future: Future[Any]) -> None:
    from tqdm import tqdm

    with tqdm(desc=name, total=1, leave=False, bar_format=_BAR) as bar:
        while not wait([future], _PERIOD_S).done:
            bar.n = min(job.share_done, 1)
            bar.refresh()
