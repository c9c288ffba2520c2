"""`splitwood evaluate`."""

import json

from splitwood.cli.labelled import read_labelled
from splitwood.cli.scores import score_classes, score_lines, score_numbers
from splitwood.cli.terminal import progress_bar
from splitwood.files.reading import Reading
from splitwood.model.file import load
from splitwood.wording import counted


def run(
    model_path: str, path: str, reading: Reading, name: str | None, weight: str | None, as_json: bool
) -> None:
    with progress_bar("Evaluating"):
        data = read_labelled(load(model_path), path, reading, name, weight)
        guess = data.model.predict(data.table)
    if data.model.is_classifier:
        scores = score_classes(data.truth, data.model.classes_.searchsorted(guess), data.labels, data.weights)
    else:
        scores = score_numbers(data.truth, guess, data.weights)
    is_weighted = data.weights is not None
    if as_json:
        print(
            json.dumps({"target": data.name, "rows": len(guess), "weighted": is_weighted} | scores, indent=2)
        )
    else:
        title = f"{'Weighted scores' if is_weighted else 'Scores'} on {counted(len(guess), 'row')}"
        print("\n".join([title, *score_lines(scores)]))
