"""slowwave forget"""

from typing import Annotated

from typer import Argument

from slowwave.cli import options as shared


def forget(
    model: shared.ModelFile,
    classes: Annotated[list[str], Argument(metavar="CLASS...", help="The labels to retire.")],
) -> None:
    """Retire classes: the model never gives them again, and drops what it remembers of them."""
    from slowwave.cli.on_files import forget_in_file

    shared.show(forget_in_file(model, classes))
