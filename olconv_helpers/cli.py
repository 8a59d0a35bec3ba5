"""The ``olconv`` command. Each subcommand imports its own work, so ``--help`` is instant."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from olconv_helpers.errors import OlconvError

app = typer.Typer(
    help="Reproduce two papers on fusing hand-made and deep image features.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Profile = Annotated[str, typer.Option(help="demo (generated data), laptop or paper (real data).")]
Out = Annotated[Path | None, typer.Option(help="Folder for all output. [default: runs/PROFILE]")]


@app.command()
def run(
    profile: Profile = "demo",
    study: Annotated[str | None, typer.Option(help="nuclei or glia. [default: both]")] = None,
    out: Out = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Override a setting."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Run this method or pattern, and build no book."),
    ] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Ignore stored results.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Also write into results/.")] = False,
) -> None:
    """Run the experiments and the chapters, and build the book."""
    from olconv_helpers.study.run import run as run_study
    from olconv_helpers.study.study import Study

    parameters = {}
    for assignment in parameter or ():
        name, _, value = assignment.partition("=")
        if not value:
            raise OlconvError(f"'-p {assignment}' has no value: write -p NAME=VALUE.")
        parameters[name] = value
    opened = Study(profile, out, parameters, retrain=retrain, record=record)
    typer.echo(run_study(opened, study, only or ()))


@app.command("list")
def list_methods(profile: Profile = "laptop", out: Out = None) -> None:
    """List the methods, and which results exist."""
    from olconv_helpers.study.listing import listing

    typer.echo(listing(profile, out).to_string(index=False))


@app.command()
def fetch(
    dataset: Annotated[
        str | None, typer.Argument(help="crchisto, egc-aia, egc-d or egc-tw. [default: all]")
    ] = None,
    origin: Annotated[
        Path | None, typer.Option("--from", help="A zip or folder that you fetched yourself.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Another copy of the dataset's repository.")
    ] = None,
) -> None:
    """Put the public datasets into the data folder, OLCONV_DATA."""
    from olconv_helpers.data import downloads

    for line in downloads.fetch(dataset, origin, mirror):
        typer.echo(line)


def main() -> None:
    """Run the command, with a user's mistake reported in one line."""
    log = logging.getLogger("olconv_helpers")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except (OlconvError, OSError) as error:
        sys.exit(f"olconv: {error}")
