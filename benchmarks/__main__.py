import re
import sys
from pathlib import Path

from benchmarks import (
    accuracy,
    additive,
    boosting,
    cart,
    classics,
    default_boosting,
    editing,
    ensembles,
    explaining,
    exports,
    importing,
    intervals,
    large,
    lookahead,
    losses,
    machine,
    reading,
    serving,
    tenfold,
)

PAGE = Path(__file__).parent.parent / "docs/performance.md"
SECTIONS = {
    "machine": machine.describe,
    "speed": cart.speed,
    "criteria": cart.criteria,
    "sparse-trees": cart.sparse_trees,
    "scaling": cart.scaling,
    "memory": cart.memory,
    "accuracy": accuracy.compare,
    "readable": accuracy.readable,
    "readable-speed": accuracy.readable_speed,
    "classics": classics.compare,
    "lookahead": lookahead.optimality,
    "lookahead-memory": lookahead.memory,
    "forests": ensembles.speed,
    "forest-shapes": ensembles.shapes,
    "forest-size": ensembles.size,
    "forest-scaling": ensembles.scaling,
    "boosting": boosting.speed,
    "boosting-memory": boosting.memory,
    "default-models": boosting.defaults,
    "default-boosting": default_boosting.compare,
    "additive": additive.beside_ebm,
    "additive-scaling": additive.scaling,
    "scorecards": additive.scorecards,
    "losses": losses.speed,
    "intervals": intervals.compare,
    "serving": serving.default_models,
    "forest-file": serving.forest_file,
    "importing": importing.predictions,
    "streaming": large.streaming,
    "cluster": large.cluster,
    "shap": explaining.shap,
    "reasons": explaining.reasons,
    "report": explaining.report,
    "editing": editing.edits,
    "export-writing": exports.writing,
    "export-running": exports.running,
    "export-forest": exports.forest,
    "tenfold": tenfold.steps,
    "reading": reading.read_csv,
    "start-up": reading.start_up,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"No section {min(unknown)!r}. The sections are {', '.join(SECTIONS)}.")
    for name in names or SECTIONS:
        if not (lines := [f"| {' | '.join(row)} |" for row in SECTIONS[name]()]):
            continue
        header, *rows = lines
        table = "\n".join([header, "|" + "---|" * (header.count("|") - 1), *rows])
        print(table, end="\n\n", flush=True)
        marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        PAGE.write_text(marked.sub(rf"\g<1>{table}\n\2", PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
