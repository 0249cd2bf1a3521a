"""`namu predict` and `evaluate`"""

from typing import Any

import click

from app.cli.calls import Call, calling
from app.cli.options import given, model_argument, option, reading_options, source, table_argument
from app.cli.reports import metric_lines
from app.cli.terminal import standard_output

commands = click.Group()


@commands.command()
@model_argument
@table_argument
@option(
    "--output -o", "FILE", "A .csv, .parquet, .arrow or .json file, in place of standard output.", default="-"
)
@option("--format -f", "NAME", "csv, parquet, arrow or json, whatever the ending.")
@option("--id-column", "COLUMN", "Copy this column beside the answers.")
@option("--threshold", "P", "For two classes: predict the second from this probability up.", type=float)
@option("--interval", "COVERAGE", "For a regression forest: add intervals, such as 0.9.", type=float)
@reading_options
@calling
def predict(call: Call, ref: str, file: str, output: str, reading: Any, **asked: Any) -> None:
    """Predict each row of a file."""
    options = reading | given(**asked)
    if output == "-":
        options.setdefault("format", "json" if call.as_json else "csv")
        with standard_output() as stream:
            call.client.predict_file(ref, source(file), stream, **options)
    else:
        call.client.predict_file(ref, source(file), output, **options)
        call.report_file(output)


@commands.command()
@model_argument
@table_argument
@option("--weighted", None, "By the model's weight column.")
@reading_options
@calling
def evaluate(call: Call, ref: str, file: str, weighted: bool, reading: Any) -> None:
    """Score a model on a file that has the target too."""
    metrics = call.client.evaluate(ref, source(file), weighted=weighted, **reading)
    call.report(metrics, *metric_lines({"{name}:{version}".format(**metrics["model"]): metrics}))
