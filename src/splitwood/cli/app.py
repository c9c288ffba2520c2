"""The subcommands and their options."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from splitwood import __version__
from splitwood.cli import options
from splitwood.cli.reading_options import read_options, with_reading_options

Function = TypeVar("Function", bound=Callable[..., Any])


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or option.is_flag):
                ctx.fail(f"{'/'.join(option.opts)} takes one value, but is given {times} times. Keep one.")
        return super().parse_args(ctx, args)


class _App(typer.Typer):
    def command(self, *names: Any, **settings: Any) -> Callable[[Function], Function]:
        return super().command(*names, cls=_Command, **settings)


app = _App(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"splitwood {__version__}")
        raise typer.Exit


@app.callback()
def splitwood(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decision trees for real tables. Start with: splitwood fit DATA --target COLUMN"""


@app.command()
@with_reading_options
def fit(
    data: options.Data,
    target: options.Predicted,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    model: Annotated[str, Option(metavar=options.METHOD_NAMES, help="The method.")] = "cart",
    size: Annotated[
        options.Size | None,
        Option(
            case_sensitive=False, help="CART's: one that fits on a page (the default), or that predicts best."
        ),
    ] = None,
    settings: Annotated[
        options.Texts, options.repeated("--set", "NAME=VALUE", "A parameter, such as max_depth=3.")
    ] = None,
    task: options.ChosenTask = None,
    drop: options.Dropped = None,
    keep: options.Kept = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    keep_case: options.KeptCase = None,
    weight: options.Weight = None,
    frequency: options.Frequency = None,
    group: options.Group = None,
    no_group: options.NoGroup = False,
    time: options.Time = None,
    test: options.TestFile = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    costs: options.CostTable = None,
    as_json: options.AsJson = False,
    reading: Any = None,
    workers: Annotated[
        int | None, Option(min=1, max=1024, metavar="N", help="Fit on a Dask cluster of N processes here.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster there.")] = None,
    tls_ca_file: Annotated[
        str | None, Option(metavar="FILE", help="For a tls:// scheduler: its authority's certificate.")
    ] = None,
    tls_cert: Annotated[str | None, Option(metavar="FILE", help="Your certificate for it.")] = None,
    tls_key: Annotated[str | None, Option(metavar="FILE", help="Your key, if not in that file.")] = None,
) -> None:
    """Grow a tree or an ensemble, describe it, and score it on rows that it didn't see."""
    given = dict(locals())
    from splitwood.cli.fit import run
    from splitwood.cli.settings import keywords_in, parse_settings, with_size

    method = model.lower()
    chosen = with_size(parse_settings(settings or [], method), size and size.value, method)
    run(data, target, method, chosen | keywords_in(given), output, as_json)


@app.command()
@with_reading_options
def compare(
    data: options.Data,
    target: options.Predicted,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the winner here.")
    ] = None,
    models: Annotated[
        options.Texts, options.repeated("--model", options.METHOD_NAMES, "Try only this method.")
    ] = None,
    task: options.ChosenTask = None,
    drop: options.Dropped = None,
    keep: options.Kept = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    keep_case: options.KeptCase = None,
    weight: options.Weight = None,
    frequency: options.Frequency = None,
    group: options.Group = None,
    no_group: options.NoGroup = False,
    time: options.Time = None,
    test: options.TestFile = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    costs: options.CostTable = None,
    as_json: options.AsJson = False,
    reading: Any = None,
) -> None:
    """Score every method on the same folds, beside a constant baseline and a linear model."""
    given = dict(locals())
    from splitwood.cli.compare import run
    from splitwood.cli.settings import keywords_in

    run(data, target, [name.lower() for name in models or ()], keywords_in(given), output, as_json)


@app.command()
@with_reading_options
def predict(
    model: options.ModelFile,
    data: options.Data,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="A .csv or .parquet file.")
    ] = None,
    carried: Annotated[
        options.Texts, options.repeated("--with", "COLUMN", "Copy this column, such as an id, to the output.")
    ] = None,
    leaf: Annotated[bool, Option("--leaf", help="Add the leaf that each row reaches.")] = False,
    reasons: Annotated[int, Option(min=0, metavar="N", help="Add each row's N leading reasons.")] = 0,
    against: options.Against = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    costs: options.CostTable = None,
    reading: Any = None,
) -> None:
    """Write one prediction per row, as CSV on standard output."""
    from splitwood.cli.predict import run
    from splitwood.cli.settings import decision_in

    run(
        model,
        data,
        read_options(reading),
        carried or [],
        decision_in(locals()),
        leaf,
        reasons,
        against,
        output,
    )


@app.command()
@with_reading_options
def evaluate(
    model: options.ModelFile,
    data: options.Data,
    target: options.TrueValues = None,
    weight: options.Weight = None,
    frequency: options.Frequency = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Cost = None,
    costs: options.CostTable = None,
    leaves: Annotated[
        bool, Option("--leaves", help="Add the gains table: each leaf, in training and validation.")
    ] = False,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="Write that table as .csv or .xlsx.")
    ] = None,
    as_json: options.AsJson = False,
    reading: Any = None,
) -> None:
    """Score a model on a table that holds the true values."""
    from splitwood.cli.evaluate import run
    from splitwood.cli.settings import decision_in

    decision_options = decision_in(locals())
    run(
        model,
        data,
        read_options(reading),
        target,
        weight,
        frequency,
        decision_options,
        leaves,
        output,
        as_json,
    )


@app.command()
@with_reading_options
def splits(
    model: options.ModelFile,
    data: options.Data,
    node: Annotated[int, Option(metavar="N", help="As `show --nodes` numbers them; 0 is the root.")] = 0,
    criterion: Annotated[
        str | None, Option(metavar="NAME", help="gini, entropy, gain_ratio, chi_square, variance or std.")
    ] = None,
    target: options.TrueValues = None,
    weight: options.Weight = None,
    as_json: options.AsJson = False,
    reading: Any = None,
) -> None:
    """Show every column's best split of a node, and its score."""
    from splitwood.cli.splits import run

    run(
        model,
        data,
        read_options(reading),
        target,
        weight,
        node,
        criterion and criterion.lower().replace("-", "_"),
        as_json,
    )


@app.command()
def show(
    model: options.ModelFile,
    leaves: Annotated[int, Option(min=1, metavar="N", help="Show at most this many leaves.")] = 100,
    whole: Annotated[bool, Option("--all", help="Show every node and every category.")] = False,
    nodes: Annotated[bool, Option("--nodes", help="Number the nodes, for `splits --node`.")] = False,
    tree: options.TreeNumber = None,
    rules: Annotated[bool, Option("--rules", help="Print a rule for each leaf instead.")] = False,
    title: options.Title = None,
    feature_names: options.FeatureNames = None,
    class_names: options.ClassNames = None,
) -> None:
    """Print a model's tree and its columns' importances."""
    from splitwood.cli.naming import naming_in
    from splitwood.cli.show import run

    run(model, None if whole else leaves, nodes, tree, rules, naming_in(locals()))


@app.command()
@with_reading_options
def explain(
    model: options.ModelFile,
    data: options.Data,
    row: Annotated[int, Option(metavar="N", help="The row, from 0 for the first below the header.")],
    as_json: options.AsJson = False,
    reading: Any = None,
) -> None:
    """Show one row's path, and what each column adds to its prediction."""
    from splitwood.cli.explain import run

    run(model, data, read_options(reading), row, as_json)


@app.command()
@with_reading_options
def report(
    model: options.ModelFile,
    output: Annotated[str, Option("--output", "-o", metavar="PAGE.html", help="The page to write.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table with the true values, for scores.")
    ] = None,
    target: options.TrueValues = None,
    weight: options.Weight = None,
    frequency: options.Frequency = None,
    tree: options.TreeNumber = None,
    min_rows: Annotated[
        int, Option(min=1, metavar="N", help="Show no figure that rests on fewer rows than this.")
    ] = 5,
    segments: Annotated[
        str | None, Option(metavar="OUT.xlsx", help="Also write the segments table as a workbook.")
    ] = None,
    title: options.Title = None,
    feature_names: options.FeatureNames = None,
    class_names: options.ClassNames = None,
    reading: Any = None,
) -> None:
    """Write one HTML page about the model, to explore or to send."""
    from splitwood.cli.naming import naming_in
    from splitwood.cli.report import run

    naming = naming_in(locals())
    run(
        model,
        data,
        read_options(reading),
        target,
        weight,
        frequency,
        tree,
        min_rows,
        naming,
        segments,
        output,
    )


@app.command()
def export(
    model: options.ModelFile,
    to: Annotated[
        options.Format | None, Option(case_sensitive=False, help="By default as -o's name ends.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="By default standard output.")
    ] = None,
    tree: options.TreeNumber = None,
    leaves: Annotated[
        int | None, Option(min=1, metavar="N", help="Draw at most this many; by default 256.")
    ] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="duckdb (the default), sqlite or postgresql.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the SQL reads; by default data.")
    ] = None,
    schema: Annotated[str | None, Option(metavar="NAME", help="That table's schema.")] = None,
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Starts the names of the SQL's results.")
    ] = None,
    title: options.Title = None,
    feature_names: options.FeatureNames = None,
    class_names: options.ClassNames = None,
) -> None:
    """Write the model as SQL, Python or ONNX, or as a picture."""
    from splitwood.cli.export import run
    from splitwood.cli.naming import naming_in

    run(
        model,
        to,
        output,
        tree,
        leaves,
        [schema, table or "data"] if schema else [table] if table else [],
        dialect,
        prefix,
        naming_in(locals()),
    )
