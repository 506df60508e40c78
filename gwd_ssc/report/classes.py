"""The report's tables of classes: counts and thresholds, and what is taken for what."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from gwd_ssc.scoring import Evaluation
from gwd_ssc.scoring.confusion import confusion_matrix


def class_panels(
    evaluation: Evaluation, thresholds: Mapping[str, float] | None
) -> list[tuple[str, str]]:
    """(heading, HTML) pairs. With no `thresholds` of the model's, the one of the best F1 holds."""
    if "AP" not in evaluation.result:
        return [("Texts", _text_counts(evaluation))]
    classes = evaluation.classes
    note = "The thresholds are the model's own."
    if not thresholds:
        thresholds = dict.fromkeys(classes, max(evaluation.credits()[0], 0))
        note = "The model has no thresholds of its own, so this is the one of the best F1."
    matrix = confusion_matrix(evaluation.records, evaluation.found, classes, thresholds)
    return [
        ("Objects by class", f"{_counts(matrix, classes, thresholds)}<p>{note}</p>"),
        ("Confusion at those thresholds", _confusion(matrix, classes)),
    ]


def _text_counts(evaluation: Evaluation) -> str:
    _, credits = evaluation.credits()
    found, texts, true, detections = np.sum([credit.totals() for credit in credits], axis=0)
    rows = {"labelled": texts, "missed": texts - found, "detected": detections}
    rows["false"] = detections - true
    return _table(["texts", "count"], [[name, f"{count:.0f}"] for name, count in rows.items()])


def _counts(matrix: np.ndarray, classes: Sequence[str], thresholds: Mapping[str, float]) -> str:
    rows = [
        [name, matrix[n].sum(), matrix[:, n].sum(), matrix[n, n], f"{thresholds[name]:.2f}"]
        for n, name in enumerate(classes)
    ]
    return _table(["class", "labelled", "detected", "correct", "threshold"], rows)


def _confusion(matrix: np.ndarray, classes: Sequence[str]) -> str:
    """The columns are numbered, since a dozen names would not fit across."""
    names = [f"{number} {name}" for number, name in enumerate(classes, 1)]
    head = ["labelled \\ detected", *range(1, len(classes) + 1), "none"]
    rows = [
        [name, *(count or "" for count in counts)]
        for name, counts in zip([*names, "none"], matrix.tolist(), strict=True)
    ]
    return f'<div class="wide">{_table(head, rows)}</div>'


def _table(head: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    def cells(tag: str, values: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(value))}" for value in values)

    body = "".join(cells("td", row) for row in rows)
    return f'<table class="counts"><thead>{cells("th", head)}<tbody>{body}</table>'
