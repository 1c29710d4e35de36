"""Fine-tuning is drawn like any other continual learning."""

from slowwave.report.continual import pictures

__all__ = ["pictures"]
