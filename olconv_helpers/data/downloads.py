"""Where the public datasets live, and how they get there.

``registries/<dataset>.tsv`` lists each file's path, size and SHA-256. Files arrive one at a time
and only whole, so an interrupted download resumes with the first file that is missing.
"""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pooch
from tqdm import tqdm

from olconv_helpers.errors import OlconvError, unknown
from olconv_helpers.files import file_digest, replacing
from olconv_helpers.parallel import thread_map

REGISTRIES = Path(__file__).with_name("registries")
GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    """A public dataset: its folder under the data folder, its address and its terms."""

    folder: str
    url: str
    terms: str


_EGC_Z = Source(
    "EGC_Z_dataset",
    f"{GITHUB}/gustavozf/EGC_Z_dataset/0a8d8dc3f125f8e9dd8ddb208a5a04ee4bdd6ab8",
    "CC BY-NC-SA 4.0; cite Felipe et al. 2021",
)
SOURCES = {
    "crchisto": Source(
        "CRCHistoPhenotypes_2016_04_28",
        f"{GITHUB}/zhuyiche/sfcn-opi/15a25c8039eeabacef72d43612da2b33c996dd85",
        "research use only; cite Sirinukunwattana et al. 2016",
    ),
    "egc-aia": _EGC_Z,
    "egc-d": _EGC_Z,
    "egc-tw": Source(
        "ENS_dataset",
        f"{GITHUB}/gustavozf/ENS_dataset/b7cf7a26228b0db7dd7e2d6c8740b9536ea49116",
        "CC BY-NC-SA 4.0; cite Felipe et al. 2022",
    ),
}


def data_folder() -> Path:
    """Return ``OLCONV_DATA``, or else the user's cache folder."""
    return Path(os.environ.get("OLCONV_DATA") or pooch.os_cache("olconv")).expanduser().resolve()


def registry(name: str) -> pd.DataFrame:
    """List a dataset's files: ``path``, ``bytes``, ``sha256``, ``remote`` and local ``file``."""
    if name not in SOURCES:
        raise unknown("dataset", name, SOURCES)
    files = pd.read_csv(REGISTRIES / f"{name}.tsv", sep="\t", dtype={"sha256": str})
    root = data_folder() / SOURCES[name].folder
    return files.assign(
        file=[root / path for path in files["path"]], remote=files.get("remote", files["path"])
    )


def _lacking(files: pd.DataFrame) -> pd.DataFrame:
    found = [file_digest(file) if file.is_file() else "" for file in files["file"]]
    return files[files["sha256"] != found]


def verified_files(name: str) -> list[Path]:
    """Return a dataset's files, having checked every one against its checksum."""
    files = registry(name)
    lacking = _lacking(files)["file"]
    if len(lacking):
        first = lacking.iloc[0]
        more = f" ({len(lacking)} of {len(files)} files need fetching)" if len(lacking) > 1 else ""
        raise OlconvError(
            f"{first} is {'corrupt' if first.exists() else 'missing'}{more}: "
            f"run `olconv fetch {name}`, or set OLCONV_DATA to the folder that holds the data."
        )
    return list(files["file"])


def download(name: str, url: str | None = None) -> int:
    """Download a dataset's missing or corrupt files, from `url` if given, and count them."""
    files = _lacking(registry(name))
    base = (url or SOURCES[name].url).rstrip("/")
    pooch.get_logger().setLevel("WARNING")
    with tqdm(total=len(files), desc=name, unit="file", disable=None, leave=False) as bar:

        def get(row: dict) -> None:
            address, file = f"{base}/{row['remote']}", row["file"]
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                pooch.retrieve(address, row["sha256"], fname=file.name, path=file.parent)
            except (OSError, ValueError) as error:
                cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
                raise OlconvError(
                    f"Could not download {address} ({cause}): run the command again to resume, "
                    f"or fetch the data yourself and run `olconv fetch {name} --from ZIP`."
                ) from error
            bar.update()

        thread_map(get, files.to_dict("records"))
    return len(files)


def import_files(name: str, origin: Path) -> int:
    """Copy a dataset's lacking files from a zip or folder of any layout, and count them.

    Files are recognised by their checksums, so no name inside `origin` is ever used as a path.
    """
    files = _lacking(registry(name))
    wanted = files.groupby("sha256")["file"].agg(list).to_dict()
    copied = 0
    try:
        for content in _contents(origin, set(files["bytes"])):
            for file in wanted.pop(hashlib.sha256(content).hexdigest(), []):
                with replacing(file) as scratch:
                    scratch.write_bytes(content)
                copied += 1
    except (zipfile.BadZipFile, zlib.error) as error:
        raise OlconvError(f"{origin} is not a whole zip file: download it again.") from error
    return copied


def fetch(name: str | None, origin: Path | None = None, url: str | None = None) -> Iterator[str]:
    """Complete one dataset, or all, and yield a line about each.

    With `origin` and no `name`, it takes whichever datasets `origin` has files of.
    """
    fetched = False
    for dataset in [name] if name else SOURCES:
        count = import_files(dataset, origin) if origin else download(dataset, url)
        if origin and not name and not count:
            continue
        total, source, fetched = len(verified_files(dataset)), SOURCES[dataset], True
        folder = data_folder() / source.folder
        yield f"{dataset}: {total} files, {count} new, in {folder} ({source.terms})"
    if not fetched:
        raise OlconvError(f"{origin} holds no file that the data folder lacks: check the path.")


def _contents(origin: Path, sizes: set[int]) -> Iterator[bytes]:
    if origin.is_dir():
        for file in origin.rglob("*"):
            if file.is_file() and file.stat().st_size in sizes:
                yield file.read_bytes()
    else:
        with zipfile.ZipFile(origin) as archive:
            for member in archive.infolist():
                if member.file_size in sizes:
                    yield archive.read(member)
