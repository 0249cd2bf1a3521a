"""The `namu` command. Each command imports what it needs, so that `--help` is quick."""

import typer

from app.cli import catalogue, explaining, keys, operations, predicting, training

main = typer.Typer(
    name="namu",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    pretty_exceptions_enable=False,  # locals in a traceback could show the API key or a database password
    rich_markup_mode=None,  # Rich would take longer to load than all the rest
)
for module in (training, predicting, explaining, catalogue, operations, keys):
    main.add_typer(module.commands)


@main.callback()
def namu() -> None:
    """Train, store, serve and explain decision trees.

    Start a service with `namu serve`; then try `namu train wine.csv --target class`. Commands find the
    service at NAMU_URL, and send the key in NAMU_API_KEY.
    """
