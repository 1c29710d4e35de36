"""slowwave list"""


def list_presets() -> None:
    """List the presets, with the table that each reproduces and its cost."""
    from slowwave.experiments.experiment import load_experiment, preset_names
    from slowwave.report.tables import TextTable
    from slowwave.report.terminal import print_table

    presets = map(load_experiment, preset_names())
    rows = [[each.name, each.description, each.reproduces, each.cost] for each in presets]
    header = ["preset", "what it runs", "reproduces", "cost"]
    print_table(
        TextTable("Presets", header, rows, len(header), ["Costs are estimates for 2 cores."])
    )
