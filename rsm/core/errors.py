"""Exceptions and warnings, and the checks of plain arguments."""

import difflib
import inspect
import math
import numbers
import warnings
from collections.abc import Iterable
from typing import Any

from rsm.core.notes import Action, Note, as_note, listener


class RSMError(ValueError):
    """Bad input, or a question that the design or the data cannot answer.

    Its arguments are the parts of a `Note`.
    """

    def __init__(self, *parts: str | Action) -> None:
        alone = len(parts) == 1 and isinstance(parts[0], Note)
        super().__init__(parts[0] if alone else Note(*parts))

    @property
    def note(self) -> Note:
        """The cause and the remedy, as data."""
        return self.args[0]


class NotEstimableError(RSMError):
    """The runs cannot tell all of the model's terms apart."""


class LimitError(RSMError):
    """The job is past one of the stated limits of size."""


class Cancelled(RSMError):
    """A `progress` function stopped the work."""


class RSMWarning(UserWarning):
    """The result stands, but something about it needs attention."""


class DesignWarning(RSMWarning):
    """A design may not be what was meant."""


class DataWarning(RSMWarning):
    """Some of the data were left out, or look wrong."""


class ExtrapolationWarning(RSMWarning):
    """A prediction was made outside the runs."""


def warn(message: str, category: type[RSMWarning] = RSMWarning) -> None:
    """Warn, pointing at the first caller outside this package; or tell whoever is `listening`."""
    if (hear := listener.get()) is not None:
        hear(as_note(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rsm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, and cut a long list short."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def unknown(kind: str | Action, name: object, known: Iterable[object]) -> RSMError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    by_folded = {str(each).casefold(): str(each) for each in known}
    nearest = difflib.get_close_matches(str(name).casefold()[:200], by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    choices = listing(map(repr, by_folded.values())) or "nothing"
    return RSMError("Unknown ", kind, f" {name!r}.{hint} Choose from {choices}.")


def require_choice(name: str | Action, value: object, choices: Iterable[str]) -> None:
    """Refuse an option that is not one of its choices."""
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def require_count(name: str | Action, value: Any, least: int = 0) -> int:
    """Return a whole number as a plain int, and refuse anything else."""
    if not is_number(value) or value != int(value) or value < least:
        raise RSMError(name, f" must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require_number(name: str | Action, value: Any, above: float = -math.inf) -> float:
    """Return a finite number as a plain float, and refuse anything else."""
    past_floats = isinstance(value, int) and value.bit_length() > 1023
    if not is_number(value) or past_floats or value <= above:
        bound = f" above {above:g}" if above > -math.inf else ""
        raise RSMError(name, f" must be a finite number{bound}, not {value!r}.")
    return float(value)


def require_probability(name: str | Action, value: Any) -> float:
    """Return a number strictly between 0 and 1, and refuse anything else."""
    if not is_number(value) or not 0 < value < 1:
        raise RSMError(name, f" must lie between 0 and 1, not {value!r}.")
    return float(value)


def is_number(value: Any) -> bool:
    """Whether a value is a finite real number. True and False are not."""
    real = isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool)
    return real and (isinstance(value, int) or math.isfinite(value))
