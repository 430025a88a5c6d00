"""The command line. A command imports the library only when it runs, so that help is quick."""

import atexit
import gc
from collections.abc import Sequence
from typing import Annotated

import typer

from gapmeans import __version__
from gapmeans.cli.apply import apply
from gapmeans.cli.compare import compare
from gapmeans.cli.fit import fit
from gapmeans.cli.methods import methods
from gapmeans.cli.stream import stream

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, apply, stream, compare, methods):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gapmeans {__version__}")
        raise typer.Exit


@app.callback()
def gapmeans(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Soft clustering of tables with gaps. Start with: gapmeans fit FILE -o DIR"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:  # The process is ours, and collecting amid imports and at exit is waste.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    app(arguments, prog_name="gapmeans")
