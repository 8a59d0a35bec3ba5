"""The one exception for mistakes that a user can mend."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class OlconvError(ValueError):
    """Bad input. The message names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> OlconvError:
    """Return the error for a misspelt name, with the nearest known one or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    remedy = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}."
    return OlconvError(f"Unknown {kind} '{name}': {remedy}")


def listed(items: Sequence[object], most: int = 5) -> str:
    """Write the first few items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before any :class:`OlconvError` from the block that lacks it."""
    try:
        yield
    except OlconvError as error:
        if str(source) in str(error):
            raise
        raise OlconvError(f"{source}: {error}") from None
