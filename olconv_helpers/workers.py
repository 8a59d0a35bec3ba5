"""Running tasks here, or on a Dask cluster. The task code is the same."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

from olconv_helpers.errors import OlconvError

Item = TypeVar("Item")
Output = TypeVar("Output")

# A task seeds its process's random numbers and uses all its threads, so two cannot share one.
_ONE_TASK = threading.Lock()


class Workers:
    """This process or, given a scheduler's address, a cluster. Use it in a ``with`` block."""

    def __init__(self, scheduler: str | None = None) -> None:
        self._client: Any = None
        if scheduler is not None:
            try:
                from distributed import Client
            except ImportError:
                raise OlconvError('--scheduler needs Dask: pip install ".[cluster]".') from None
            try:
                self._client = Client(scheduler, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise OlconvError(
                    f"No Dask scheduler answers at {scheduler} ({error}): start `dask scheduler`."
                ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        if self._client is not None:
            self._client.close()

    @property
    def remote(self) -> bool:
        """Whether tasks leave this process."""
        return self._client is not None

    def map(
        self, function: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[tuple[int, Output]]:
        """Yield each item's number and result, as they finish."""
        if self._client is None:
            yield from enumerate(map(function, items))
            return
        from distributed import KilledWorker, as_completed

        # As a task's result and not as scattered data, it outlives the workers that held it.
        shared = self._client.submit(lambda: function, pure=False)
        numbers = {
            self._client.submit(_alone, shared, _Opaque(item), pure=False): number
            for number, item in enumerate(items)
        }
        try:
            for future in as_completed(list(numbers), loop=self._client.loop):
                yield numbers.pop(future), future.result()
        except KilledWorker as error:
            raise OlconvError(
                "A task killed each worker that tried it: give them more memory."
            ) from error
        finally:
            self._client.cancel(list(numbers))


class _Opaque:
    """Keeps Dask from reading a tuple or a string as a task of its own."""

    def __init__(self, item: object) -> None:
        self.item = item


def _alone(function: Callable[[Any], Output], wrapped: _Opaque) -> Output:
    with _ONE_TASK:
        return function(wrapped.item)
