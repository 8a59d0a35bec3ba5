"""The one exception for mistakes that a user can mend."""

import difflib
from collections.abc import Iterable


class OlconvError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> OlconvError:
    """Return the error for a misspelt name, with the nearest known one or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    remedy = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}."
    return OlconvError(f"Unknown {kind} '{name}': {remedy}")
