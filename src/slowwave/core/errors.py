"""The errors that users see. The command line prints them as one message, with no traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

MOST_NAMES = 8


class SlowwaveError(Exception):
    """Something that the user can put right; the message names the cause."""


class InputError(SlowwaveError, ValueError):
    """An argument, a setting or a user's data cannot be used as given."""


class StorageError(SlowwaveError, ValueError):
    """A stored file is damaged, of another kind, or from a newer release."""


class DownloadError(SlowwaveError, OSError):
    """A data set or a pretrained model is not on disk and could not be fetched."""


class MissingExtraError(SlowwaveError, ImportError):
    """An optional dependency is not installed."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion.

    >>> print(unknown("data set", "mnsit", ["mnist", "digits"]))
    Unknown data set 'mnsit'. Did you mean 'mnist'? Choose from: mnist, digits.
    """
    choices = list(known)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def listed(names: Sequence[object]) -> str:
    """Names for a message.

    >>> listed(range(10))
    '0, 1, 2, 3, 4, 5, 6, 7 and 2 more'
    """
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(str, names[:MOST_NAMES])) + more


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into a one-line install hint.

    pip reads the extra from the installed slowwave, whether that came from a clone or a wheel.

    >>> try:
    ...     with needs_extra("tune"):
    ...         import absent
    ... except MissingExtraError as error:
    ...     print(error)
    absent is not installed: run pip install "slowwave[tune]".
    """
    try:
        yield
    except ModuleNotFoundError as error:
        hint = f'run pip install "slowwave[{extra}]"'
        raise MissingExtraError(f"{error.name} is not installed: {hint}.") from error
