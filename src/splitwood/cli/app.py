"""The subcommands and their options."""

import sys
from collections import Counter
from typing import Any

import click
from click import IntRange

from splitwood import __version__
from splitwood.cli import options
from splitwood.cli.options import choice, flag, repeated, value
from splitwood.cli.reading_options import read_options, with_reading_options
from splitwood.methods import METHODS

Texts = tuple[str, ...]


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one, where Click would keep the last."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or option.is_flag):
                ctx.fail(f"{'/'.join(option.opts)} takes one value, but is given {times} times. Keep one.")
        return super().parse_args(ctx, args)

    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the whole first sentence, which Click would cut at the end of the line."""
        return super().get_short_help_str(sys.maxsize)

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback
        ctx.obj(self.callback.__name__)  # which is its module's too, where `import` couldn't be
        super().invoke(ctx)


class _App(click.Group):
    command_class = _Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="splitwood %(version)s", help="Show the version.")
def app() -> None:
    """Decision trees for real tables. Start with: splitwood fit DATA --target COLUMN"""


@app.command()
@options.data
@options.predicted
@options.output("MODEL", "Save the model here.")
@value("--model", options.METHOD_NAMES, "The method; by default cart, or boosting for an offset or a loss.")
@choice(
    "--size", ["readable", "best"], "CART's: one that fits on a page (the default), or that predicts best."
)
@options.settings
@options.training
@options.decision
@options.as_json
@with_reading_options
@value("--workers", "N", "Fit on a Dask cluster of N processes here.", type=IntRange(1, 1024))
@value("--scheduler", "ADDRESS", "Fit on the Dask cluster there.")
@value("--tls-ca-file", "FILE", "For a tls:// scheduler: its authority's certificate.")
@value("--tls-cert", "FILE", "Your certificate for it.")
@value("--tls-key", "FILE", "Your key, if not in that file.")
def fit(
    target: str, model: str | None, size: str | None, settings: Texts, as_json: bool, **given: Any
) -> None:
    """Grow a tree or an ensemble, describe it, and score it on rows that it didn't see."""
    from splitwood.cli.fit import run
    from splitwood.cli.settings import keywords_in, parse_settings, with_size
    from splitwood.evaluation.suited_losses import default_method

    names = [setting.partition("=")[0].strip().lower() for setting in settings]
    method = default_method(given["offset"], names) if model is None else model.lower()
    chosen = with_size(parse_settings(settings, method), size, method)
    run(given["data"], target, method, chosen | keywords_in(given), given["output"], as_json)


@app.command()
@options.data
@options.predicted
@options.output("MODEL", "Save the winner here.")
@repeated("--model models", options.METHOD_NAMES, "Try only this method.")
@options.settings
@options.training
@options.decision
@options.as_json
@with_reading_options
def compare(target: str, models: Texts, settings: Texts, as_json: bool, **given: Any) -> None:
    """Score every method on the same folds, beside a constant baseline and a linear model."""
    from splitwood.cli.compare import run
    from splitwood.cli.settings import keywords_in, parse_settings

    methods = [*map(str.lower, models)]
    chosen = parse_settings(settings, *methods or METHODS)
    run(given["data"], target, methods, chosen | keywords_in(given), given["output"], as_json)


@app.command()
@options.data
@options.predicted
@options.output("MODEL", "Where Save writes the model.", required=True)
@value("--start", "MODEL", "Start from this tree, rather than from a bare root.")
@value("--script", "FILE.py", "Where Save writes the script; by default beside the model.")
@value("--port", "N", "The port on 127.0.0.1; by default a free one.", type=IntRange(1, 65535))
@flag("--no-browser", "Only print the page's address.")
@options.settings
@options.training
@options.decision
@with_reading_options
def edit(
    target: str,
    start: str | None,
    script: str | None,
    port: int | None,
    no_browser: bool,
    settings: Texts,
    **given: Any,
) -> None:
    """Steer a tree by hand in a browser, and save it with a script that repeats the edits."""
    from splitwood.cli.edit import run
    from splitwood.cli.settings import keywords_in, parse_settings

    keywords = parse_settings(settings, "cart") | keywords_in(given)
    run(given["data"], target, start, keywords, given["output"], script, port or 0, not no_browser)


@app.command()
@options.model_file
@options.data
@options.output("OUT", "A .csv or .parquet file.")
@repeated("--with carried", "COLUMN", "Copy this column, such as an id, to the output.")
@flag("--leaf", "Add the leaf that each row reaches.")
@value("--reasons", "N", "Add each row's N leading reasons.", type=IntRange(0), default=0)
@value("--against", "CLASS", "Give only the reasons that count against it.")
@options.interval("Add the ends of an interval with this coverage, such as 0.9.")
@value("--exposure", "COLUMN", "Give totals over this column, rather than rates.")
@options.offset
@options.decision
@with_reading_options
def predict(model: str, data: str, **given: Any) -> None:
    """Write one prediction per row, as CSV on standard output."""
    from splitwood.cli.predict import run
    from splitwood.cli.settings import decision_in
    from splitwood.evaluation.predictions import Wanted

    wanted = Wanted(*(given[name] for name in Wanted._fields))
    run(model, data, read_options(given["reading"]), decision_in(given), wanted, given["output"])


@app.command()
@options.model_file
@options.data
@options.true_values
@options.weight
@options.frequency
@options.exposure
@options.offset
@options.interval("Score the intervals of this coverage; by default 0.9.")
@options.decision
@flag("--leaves", "Add the gains table: each leaf, in training and validation.")
@options.output("OUT", "Write that table as .csv or .xlsx.")
@options.as_json
@with_reading_options
def evaluate(
    model: str,
    data: str,
    target: str | None,
    weight: str | None,
    frequency: str | None,
    leaves: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Score a model on a table that holds the true values."""
    from splitwood.cli.evaluate import run
    from splitwood.cli.settings import decision_in

    decision_options = decision_in(given)
    reading = read_options(given["reading"])
    run(
        model,
        data,
        reading,
        target,
        weight,
        frequency,
        decision_options,
        leaves,
        given["output"],
        as_json,
        given["exposure"],
        given["offset"],
        given["interval"],
    )


@app.command()
@options.model_file
@options.data
@value("--node", "N", "As `show --nodes` numbers them; 0 is the root.", default=0)
@value("--criterion", "NAME", "gini, entropy, gain_ratio, chi_square, variance or std.")
@options.true_values
@options.weight
@options.as_json
@with_reading_options
def splits(
    model: str,
    data: str,
    node: int,
    criterion: str | None,
    target: str | None,
    weight: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Show every column's best split of a node, and its score."""
    from splitwood.cli.splits import run

    criterion = criterion and criterion.lower().replace("-", "_")
    run(model, data, read_options(reading), target, weight, node, criterion, as_json)


@app.command()
@options.model_file
@value("--leaves", "N", "Show at most this many leaves.", type=IntRange(1), default=100)
@flag("--all whole", "Show every node or step, and every category.")
@flag("--nodes", "Number the nodes, for `splits --node`.")
@options.tree_number
@flag("--rules", "Print a rule for each leaf instead.")
@options.naming
def show(leaves: int, whole: bool, nodes: bool, tree: int | None, rules: bool, **given: Any) -> None:
    """Print a model's tree or terms, and its columns' importances."""
    from splitwood.cli.naming import naming_in
    from splitwood.cli.show import run

    run(given["model"], None if whole else leaves, nodes, tree, rules, naming_in(given))


@app.command()
@options.model_file
@options.data
@value("--row", "N", "The row, from 0 for the first below the header.", type=int, required=True)
@options.offset
@options.as_json
@with_reading_options
def explain(
    model: str, data: str, row: int, offset: str | None, as_json: bool, reading: dict[str, Any]
) -> None:
    """Show one row's path, and what each column adds to its prediction."""
    from splitwood.cli.explain import run

    run(model, data, read_options(reading), row, as_json, offset=offset)


@app.command()
@options.model_file
@click.argument("data", required=False, help="A table with the true values, for scores.")
@options.output("PAGE.html", "The page to write.", required=True)
@options.true_values
@options.weight
@options.frequency
@options.exposure
@options.offset
@options.tree_number
@value("--min-rows", "N", "Show no figure that rests on fewer rows than this.", type=IntRange(1), default=5)
@value("--segments", "OUT.xlsx", "Also write the segments table as a workbook.")
@options.naming
@with_reading_options
def report(
    data: str | None,
    output: str,
    target: str | None,
    weight: str | None,
    frequency: str | None,
    tree: int | None,
    min_rows: int,
    segments: str | None,
    **given: Any,
) -> None:
    """Write one HTML page about the model, to explore or to send."""
    from splitwood.cli.naming import naming_in
    from splitwood.cli.report import run

    naming = naming_in(given)
    reading = read_options(given["reading"])
    roles = {"exposure": given["exposure"], "offset": given["offset"]}
    run(
        given["model"],
        data,
        reading,
        target,
        weight,
        frequency,
        tree,
        min_rows,
        naming,
        segments,
        output,
        **roles,
    )


@app.command()
@options.model_file
@choice("--to", options.Format, "By default as -o's name ends.")
@options.output("OUT", "By default standard output.")
@options.tree_number
@value("--leaves", "N", "Draw at most this many; by default 256.", type=IntRange(1))
@value("--dialect", "NAME", "duckdb (the default), sqlite or postgresql.")
@value("--table", "NAME", "The table that the SQL reads; by default data.")
@value("--schema", "NAME", "That table's schema.")
@value("--prefix", "TEXT", "Starts the names of the SQL's results.")
@value("--exposure", "COLUMN", "Give totals over this column, rather than rates.")
@options.offset
@options.interval("Add the ends of an interval with this coverage, such as 0.9.")
@options.naming
def export(
    to: options.Format | None,
    output: str | None,
    tree: int | None,
    leaves: int | None,
    dialect: str | None,
    table: str | None,
    schema: str | None,
    prefix: str | None,
    **given: Any,
) -> None:
    """Write the model as SQL, Python or ONNX, or as a picture."""
    from splitwood.cli.export import run
    from splitwood.cli.naming import naming_in

    table_name = [schema, table or "data"] if schema else [table] if table else []
    outputs = {name: given[name] for name in ("interval", "exposure", "offset")}
    run(given["model"], to, output, tree, leaves, table_name, dialect, prefix, naming_in(given), **outputs)


@app.command()
@options.model_file
@click.argument("data", required=False, help="A table with the true values, to measure what it gives up.")
@options.output("MODEL", "Save the scorecard here, as a model.")
@value("--table", "OUT", "Write its table of points, as .xlsx, .csv or .parquet.")
@value("--max-columns", "N", "Use at most this many; by default 12.", type=IntRange(1))
@value("--max-bands", "N", "At most this many for a column; by default 6.", type=IntRange(2))
@value("--min-band-rows", "N", "The fewest rows of a band; by default 20.", type=IntRange(1))
@value("--base-score", "POINTS", "The total at the base odds; by default 600.", type=float)
@value("--base-odds", "N", "The good class's odds there; by default 50 to 1.", type=float)
@value("--points-to-double", "POINTS", "What doubles the odds; by default 20.", type=float)
@value("--good", "CLASS", "The class that more points make likelier; by default good, or not the event.")
@options.true_values
@options.weight
@with_reading_options
def scorecard(
    model: str,
    data: str | None,
    output: str | None,
    table: str | None,
    target: str | None,
    weight: str | None,
    reading: dict[str, Any],
    **given: Any,
) -> None:
    """Turn a two-class additive model into bands with whole points."""
    from splitwood.cli.scorecard import run

    settings = {name: one for name, one in given.items() if one is not None}
    run(model, data, read_options(reading), target, weight, output, table, settings)


@app.command("import")
@click.argument("file")
@options.output("MODEL", "Save the model here.", required=True)
@value("--target", "COLUMN", "The target's name, for evaluate and report.")
@value("--classes", "A,B", "The labels of the classes 0, 1 and so on.")
@value("--names", "A,B,C", "The columns' names, in order.")
@repeated("--categories", "COLUMN=A,B,C", "A column's categories, in the order of their codes.")
@value("--offset", "COLUMN", "The column of its init_score or base_margin, if it had one.")
def importing(file: str, output: str, **given: Any) -> None:
    """Convert a model from LightGBM's or XGBoost's text or JSON file."""
    from splitwood.cli.importing import run

    run(file, output, **given)
