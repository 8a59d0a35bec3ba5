"""The ``olconv`` command. Each subcommand imports its own work, so ``--help`` is instant."""

import logging
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olconv_helpers.errors import OlconvError

if TYPE_CHECKING:
    from olconv_helpers.data.manifest_rows import ReadingOptions

app = typer.Typer(
    help="Reproduce two papers on fusing hand-made and deep image features.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[Path | None, typer.Option(help="Folder for all output. [default: runs/PROFILE]")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Override a setting."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")
]
Manifest = Annotated[Path, typer.Argument(help="A manifest, or a folder of class/animal/image.")]
Mpp = Annotated[float | None, typer.Option(help="Microns a pixel; overrides the image files.")]
Columns = Annotated[
    str | None, typer.Option(metavar="x,y,label", help="Columns of a table without a header.")
]
Merge = Annotated[
    list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a class; may be repeated.")
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="CLASS", help="Leave a class out; may be repeated.")
]


def _assignments(texts: list[str] | None, option: str, form: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        # A class's name may itself start with an equals sign.
        name, _, value = text[1:].partition("=")
        if not value:
            raise OlconvError(f"'{option} {text}' has no value: write {option} {form}.")
        pairs[text[0] + name] = value
    return pairs


def _reading(
    mpp: float | None, columns: str | None, merge: list[str] | None, ignore: list[str] | None
) -> "ReadingOptions":
    from olconv_helpers.data.manifest_rows import ReadingOptions

    order = columns.split(",") if columns else None
    return ReadingOptions(mpp, order, _assignments(merge, "--merge", "OLD=NEW"), ignore or ())


@app.command()
def run(
    profile: Annotated[
        str | None, typer.Option(help="demo (generated data), laptop or paper. [default: demo]")
    ] = None,
    study: Annotated[str | None, typer.Option(help="nuclei or glia. [default: both]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="MANIFEST", help="Run on your own nuclei or fields.")
    ] = None,
    out: Out = None,
    parameter: Parameters = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Run this method or pattern, and build no book."),
    ] = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Ignore stored results.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Also write into results/.")] = False,
    mpp: Mpp = None,
    columns: Columns = None,
    merge: Merge = None,
    ignore: Ignore = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the experiments and the chapters, and build the book."""
    from olconv_helpers.study.run import run as run_study
    from olconv_helpers.study.study import Study
    from olconv_helpers.workers import Workers

    parameters: dict[str, object] = {
        **_assignments(parameter, "-p", "NAME=VALUE"),
        **_reading(mpp, columns, merge, ignore).given(),
    }
    if data is not None:
        if profile not in (None, "own"):
            raise OlconvError("--data has a profile of its own: leave --profile out, and use -p.")
        profile, parameters["data"] = "own", str(data.absolute())
    with Workers(scheduler) as workers:
        opened = Study(
            profile or "demo", out, parameters, retrain=retrain, record=record, workers=workers
        )
        typer.echo(run_study(opened, study, only or ()))


@app.command("list")
def list_methods(
    profile: Annotated[str, typer.Option(help="demo, laptop or paper.")] = "laptop", out: Out = None
) -> None:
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


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="Annotations, a manifest, an image or a model.")],
    out: Annotated[Path | None, typer.Option(help="Write the points as x, y, label.")] = None,
    image: Annotated[Path | None, typer.Option(help="Check the points against it.")] = None,
    overlay: Annotated[Path | None, typer.Option(help="Draw them on it, into this PNG.")] = None,
    mpp: Mpp = None,
    columns: Columns = None,
    merge: Merge = None,
    ignore: Ignore = None,
) -> None:
    """Show what is read from a file."""
    from olconv_helpers.inference import inspect_file

    reading = _reading(mpp, columns, merge, ignore)
    typer.echo(inspect_file(file, reading=reading, out=out, image=image, overlay=overlay))


@app.command()
def train(
    manifest: Manifest,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to save the model in.")],
    method: Annotated[str | None, typer.Option(help="[default: context or multiscale]")] = None,
    folds: Annotated[
        int | None, typer.Option(help="0 skips the scoring. [default: 5, or one an animal]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace MODEL.")] = False,
    parameter: Parameters = None,
    mpp: Mpp = None,
    columns: Columns = None,
    merge: Merge = None,
    ignore: Ignore = None,
    scheduler: Scheduler = None,
) -> None:
    """Score a method on held-out groups, then train it on everything and save it."""
    from olconv_helpers.study.own import train_model

    assessment = train_model(
        manifest,
        out,
        method,
        folds=folds,
        reading=_reading(mpp, columns, merge, ignore),
        parameters=_assignments(parameter, "-p", "NAME=VALUE"),
        overwrite=overwrite,
        scheduler=scheduler,
    )
    typer.echo(f"{assessment or 'The model was not scored.'}\nSaved {out}")


@app.command()
def evaluate(
    model: Annotated[Path, typer.Argument(help="A model's file, or 'shipped'.")],
    manifest: Manifest,
    out: Annotated[Path | None, typer.Option(help="Write the predictions: CSV or Parquet.")] = None,
    mpp: Mpp = None,
    columns: Columns = None,
    merge: Merge = None,
    ignore: Ignore = None,
) -> None:
    """Score a saved model on another cohort."""
    from olconv_helpers.study.own import evaluate_model

    chosen = None if str(model) == "shipped" else model
    typer.echo(
        evaluate_model(chosen, manifest, reading=_reading(mpp, columns, merge, ignore), out=out)
    )


@app.command()
def predict(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Images or slides.")],
    out: Annotated[Path, typer.Option(help="A .csv, .parquet or .geojson file.")],
    model: Annotated[Path | None, typer.Option(help="[default: the shipped one]")] = None,
    points: Annotated[Path | None, typer.Option(help="Classify these, and find none.")] = None,
    region: Annotated[Path | None, typer.Option(help="GeoJSON of the areas to keep.")] = None,
    outlines: Annotated[bool, typer.Option("--outlines", help="Add outlines.")] = False,
    features: Annotated[bool, typer.Option("--features", help="Add object features.")] = False,
    overlay: Annotated[Path | None, typer.Option(help="Draw the nuclei into this PNG.")] = None,
    counts: Annotated[Path | None, typer.Option(help="Write each class's count here.")] = None,
    views: Annotated[
        int | None, typer.Option(help="Turns and flips to average; 1 is fastest. [default: 4]")
    ] = None,
    mpp: Mpp = None,
    columns: Columns = None,
    scheduler: Scheduler = None,
) -> None:
    """Find and classify nuclei, or classify given points or whole fields."""
    from olconv_helpers.inference import predict_to_file

    totals = predict_to_file(
        images,
        out,
        model,
        points=points,
        region=region,
        mpp=mpp,
        columns=columns.split(",") if columns else None,
        outlines=outlines,
        features=features,
        overlay=overlay,
        counts=counts,
        views=views,
        scheduler=scheduler,
    )
    typer.echo(totals.rename_axis(None).to_string())


def main() -> None:
    """Run the command, with a user's mistake reported in one line."""
    log = logging.getLogger("olconv_helpers")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        app()
    except (OlconvError, OSError) as error:
        sys.exit(f"olconv: {error}")
