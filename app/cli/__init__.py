"""The `namu` command. Each command imports what it needs, so that it starts quickly."""

import click

from app.cli import catalogue, explaining, keys, operations, predicting, training


@click.group("namu", context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def main() -> None:
    """Train, store, serve and explain decision trees.

    Start a service with `namu serve`; then try `namu train wine.csv --target class`. Commands find the
    service at NAMU_URL, and send the key in NAMU_API_KEY.
    """


main.add_command(keys.key)
for module in (training, predicting, explaining, catalogue, operations):
    main.commands.update(module.commands.commands)
