import shutil

import numpy as np
import pytest
from PIL import Image

from olconv_helpers.data.manifest import ReadingOptions, load_manifest
from olconv_helpers.errors import OlconvError
from olconv_helpers.evaluation.protocols import make_split


@pytest.fixture
def load(tmp_path):
    """Three 60×40 images with points, and a loader of manifests beside them."""
    (tmp_path / "In [1]").mkdir()
    for number, name in enumerate("abc"):
        pixels = np.random.default_rng(number).integers(0, 256, (40, 60, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "In [1]" / f"{name}.png")
        shutil.copy(tmp_path / "In [1]" / f"{name}.png", tmp_path)
        (tmp_path / f"{name}.csv").write_text("x,y,class\n5,6,1\n50,7,4\n20,20,\n")

    def load(text, encoding="utf-8", **options):
        (tmp_path / "m.csv").write_text(text, encoding)
        return load_manifest(tmp_path / "m.csv", ReadingOptions(**options))

    return load


def test_a_manifest_from_a_windows_spreadsheet_equals_the_clean_one(load):
    clean = load("image,annotations,group,mpp,complete\na.png,a.csv,007,0.25,yes\nb.png,b.csv,7,,")
    saved = load(
        "Cohort 1\n\nGroup;Image ;Annotations;MPP;Complete;Remark\n"
        "007;in [1]\\A.png;a.csv;0,25;TRUE;ok\n;;;\n7;D:\\lab\\In [1]\\b.png;b.csv;;no\n",
        "utf-16",
    )
    assert clean.samples["group"].tolist() == ["007", "007", "7", "7"]
    assert clean.classes == ("1", "4")
    assert (
        clean.samples.iloc[:, 1:]
        .drop(columns="image")
        .equals(saved.samples.iloc[:, 1:].drop(columns="image"))
    )
    assert [len(centres) for centres in saved.centres.values()] == [3]
    assert any("1 images have no pixel size" in note for note in saved.notes)


def test_all_problems_are_listed_at_once_by_row(load, tmp_path):
    (tmp_path / "swapped.csv").write_text("x,y,label\n6,55,a\n7,50,a\n1,1,a")
    Image.open(tmp_path / "c.png").convert("L").save(tmp_path / "grey.png")
    with pytest.raises(OlconvError) as error:
        load(
            "image,annotations,group,mpp,complete\na.png,swapped.csv,p1\nnone.png,b.csv,p2\n"
            "In [1]/a.png,a.csv,p3\ngrey.png,c.csv,\nb.png,gone.csv,p4,40x,maybe\n"
        )
    lines = str(error.value).splitlines()[1:]
    expected = [
        ("row 2", "swapped.csv: 2 of 3 points lie outside"),
        ("row 3", "no file 'none.png'"),
        ("row 4", "same as in m.csv, row 2, but under another group"),
        ("row 5", "'group' is empty"),
        ("row 5", "grey.png is grey (1 channel)"),
        ("row 6", "'complete' is 'maybe'"),
        ("row 6", "pixel size must be"),
        ("row 6", "no file 'gone.csv'"),
    ]
    for line, (row, words) in zip(lines, expected, strict=True):
        assert row in line
        assert words in line
    assert "x and y look swapped" in lines[0]


def test_classes_can_be_merged_or_ignored(load):
    text = "image,annotations,group,complete\na.png,a.csv,p,1\nb.png,b.csv,q,1"
    assert load(text, merge={"1": "tumor", "4": "tumor"}).classes == ("tumor",)
    ignoring = load(text, ignore=["4"])
    assert ignoring.classes == ("1",)
    assert [len(centres) for centres in ignoring.centres.values()] == [3, 3]
    assert any("'1' has only 2 examples" in note for note in ignoring.notes)
    with pytest.raises(OlconvError, match="Unknown class '2'"):
        load(text, ignore=["2"])


def test_without_groups_each_image_is_one_and_a_copy_joins_its_original(load):
    dataset = load("image,annotations\na.png,a.csv\nIn [1]/a.png,a.csv\nb.png,b.csv")
    assert dataset.samples["group"].tolist() == ["a.png", "a.png", "b.png", "b.png"]
    assert "each image is its own group" in dataset.notes[0]


def test_a_column_of_patients_is_not_passed_over(load):
    dataset = load("image,label,Patient ID\na.png,Sick ,P1\nb.png,sick,p1\nc.png,well,p1")
    assert dataset.classes == ("sick", "well")
    with pytest.raises(OlconvError, match="There is 1 group"):
        make_split(dataset, "grouped")


def test_a_pattern_joins_an_images_files(load, tmp_path):
    (tmp_path / "a_more.csv").write_text("x,y,class\n5.5,6,\n30,30,9\n")
    dataset = load("image,annotations,complete\na.png,a*.csv,yes")
    assert dataset.classes == ("1", "4", "9")
    assert [len(centres) for centres in dataset.centres.values()] == [4]


@pytest.mark.parametrize("animals", [True, False])
def test_folders_of_classes(load, tmp_path, animals):
    for name, place in zip("abc", ["sick/r1", "sick/r1", "well/r2"], strict=True):
        folder = tmp_path / "set" / (place if animals else place[:4])
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / f"{name}.png", folder / f"{name}.PNG")
        (folder / "._a.png").touch()
    samples = load_manifest(tmp_path / "set").samples
    assert samples["label"].tolist() == ["sick", "sick", "well"]
    assert samples["group"].nunique() == (2 if animals else 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,kind\na.png,x", "no header with 'image'"),
        ("image,group\na.png,1", "needs either"),
        ("image,label\n", "no images"),
    ],
)
def test_a_manifest_that_is_none_is_refused(load, text, message):
    with pytest.raises(OlconvError, match=message):
        load(text)
