"""`namu predict` and `evaluate`"""

from typing import Annotated

import typer

from app.cli.calls import Call, calling
from app.cli.options import ModelRef, Reading, TableFile, given, option, source
from app.cli.reports import metric_lines
from app.cli.terminal import standard_output

commands = typer.Typer()


@commands.command()
@calling
def predict(
    call: Call,
    reading: Reading,
    ref: ModelRef,
    file: TableFile,
    output: Annotated[
        str, option("FILE", "A .csv, .parquet, .arrow or .json file; - is standard output.", "--output", "-o")
    ] = "-",
    format: Annotated[
        str | None, option("NAME", "csv, parquet, arrow or json, whatever the ending.", "--format", "-f")
    ] = None,
    id_column: Annotated[str | None, option("COLUMN", "Copy this column beside the answers.")] = None,
    threshold: Annotated[
        float | None, option("P", "For two classes: predict the second from this probability up.")
    ] = None,
    interval: Annotated[
        float | None, option("COVERAGE", "For a regression forest: add intervals, such as 0.9.")
    ] = None,
) -> None:
    """Predict each row of a file."""
    options = reading.options() | given(id_column=id_column, threshold=threshold, interval=interval)
    if output == "-":
        options["format"] = format or ("json" if call.as_json else "csv")
        with standard_output() as stream:
            call.client.predict_file(ref, source(file), stream, **options)
    else:
        call.client.predict_file(ref, source(file), output, **options | given(format=format))
        call.report_file(output)


@commands.command()
@calling
def evaluate(
    call: Call,
    reading: Reading,
    ref: ModelRef,
    file: TableFile,
    weighted: Annotated[bool, typer.Option("--weighted", help="By the model's weight column.")] = False,
) -> None:
    """Score a model on a file that has the target too."""
    metrics = call.client.evaluate(ref, source(file), weighted=weighted, **reading.options())
    call.report(metrics, *metric_lines({"{name}:{version}".format(**metrics["model"]): metrics}))
