"""Loading the parts of a pretrained model, from the hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from slowwave.core.errors import DownloadError, needs_extra


@contextmanager
def pretrained_parts(name: str, kind: str) -> Iterator[Any]:
    """Gives `transformers`, silent about heads that go unused, and explains a failure to load."""
    with needs_extra("backbones"):
        import transformers
    try:
        with quiet(transformers.logging):
            yield transformers
    except (OSError, ValueError, ImportError) as error:
        raise DownloadError(
            f"Could not load the backbone {name!r}. It must be the hub name or the folder of a "
            f"transformers {kind} model with safetensors weights. {str(error).strip()}"
        ) from error


@contextmanager
def quiet(logging: Any) -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
