"""What `slowwave evaluate` measures, as plain values that JSON can hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.metrics import recall


def scores(
    labels: list[Any], known: int, truth: NDArray[Any], chosen: NDArray[Any], unlabelled: int
) -> dict[str, Any]:
    """`labels` are the model's `known` ones, followed by those that it was never taught."""
    size = len(labels)
    rows, predicted = (np.bincount(outputs, minlength=size) for outputs in (truth, chosen))
    # Precision is recall with the roles of truth and answer exchanged.
    recalls, precisions = recall(chosen, truth, size), recall(truth, chosen, size)
    pairs, counts = np.unique((truth * size + chosen)[truth != chosen], return_counts=True)
    return {
        "rows": len(truth),
        "unlabelled_rows": unlabelled,
        "accuracy": float(np.mean(truth == chosen)),
        "classes": [
            {
                "label": labels[output],
                "taught": output < known,
                "rows": int(rows[output]),
                "precision": float(precisions[output]) if predicted[output] else None,
                "recall": float(recalls[output]) if rows[output] else None,
            }
            for output in np.flatnonzero(rows + predicted).tolist()
        ],
        "confusions": [
            {
                "label": labels[pairs[place] // size],
                "prediction": labels[pairs[place] % size],
                "rows": int(counts[place]),
            }
            for place in np.argsort(-counts, kind="stable")
        ],
    }
