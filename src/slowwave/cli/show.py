"""slowwave show"""

from slowwave.cli import options as shared


def show(model: shared.ModelFile) -> None:
    """Show a model's classes with their rows, its columns and their kinds, and its backbone."""
    from slowwave.cli.on_files import load_model
    from slowwave.cli.summaries import model_summary

    loaded = load_model(model)
    shared.show(model_summary(model, loaded, loaded.counts()))
