"""Work on many pictures with every core. LiteRT and OpenCV release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past this the Python between native calls is the limit, and each thread holds a whole picture.
_MAX_THREADS = 8


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, running only a little ahead of the caller, so that memory stays flat."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    ahead: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 4 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def one_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Makes the next item on a second thread, while the caller works on this one.

    No item may be None. Closing the generator waits for that thread.
    """
    rest = iter(items)
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(next, rest, None)
        while (item := following.result()) is not None:
            following = thread.submit(next, rest, None)
            yield item
