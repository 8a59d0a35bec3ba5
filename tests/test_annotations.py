import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from olconv_helpers.data.annotations import marks, read_annotations
from olconv_helpers.data.manifest_rows import ReadingOptions
from olconv_helpers.errors import OlconvError
from olconv_helpers.inference import inspect_file
from olconv_helpers.inference.writers import write_tables

CLEAN = [[12.5, 30.0, "tumor"], [7.0, 8.25, "tumor"], [1.0, 2.0, "007"], [3.0, 4.0, "tumor"]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="points.csv", encoding="utf-8", **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_annotations(tmp_path / name, **options)

    return read


def rows(annotations):
    return annotations.points.to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "x,y,label\n12.5,30,tumor\n7,8.25,tumor\n1,2,007\n3,4,tumor",
        "Zählung, März\r\n\r\nClass;Y;X;\r\nTumor ;30;12,5;\r\n;;;\r\n"
        "tumor;8,25;7;\r\n007;2;1\r\ntumor;4;3",
        "x\ty\tclass\tname\t\n12.5\t30\t\ttumor\n7\t8.25\t\ttumor\n1\t2\t\t007\n3\t4\t\ttumor\n",
        'sep=,\nid,TYPE,x,y\n1,tumor,"12,5",30\n2,tumor,7,"8,25"\n3,007,1,2\n4,tumor,3,4',
        "12.5  30 tumor\n7 8.25 tumor\n\n1 2 007\n3 4 tumor\n",
        "My counts\n12,5;30;tumor\r7;8,25;tumor\r1;2;007\r3;4;tumor",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text, encoding):
    assert rows(read(text, encoding=encoding)) == CLEAN


def test_a_table_without_a_header_says_how_it_was_read(read):
    assert "taken as x, y, label" in read("1,2,0\n").notes[0]
    assert rows(read("1,2,0\n", columns=["y", "x", "label"])) == [[2, 1, "0"]]
    assert rows(read("row,col,kind\n1,2,a\n", columns=["y", "x", "label"])) == [[2, 1, "a"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,label\n1,2,a\n3,oops,b\n4,,c", "Lines 3, 4 have no number for x or y"),
        ("x,y,label\n12,5,30,2,a", "Line 2 has more cells than the 3 columns"),
        ("x;y;label\n1.234;50;a\n980;20;a", "'1.234' could be a decimal or a number of thousands"),
        ('x,y,label\n1,2,"a\n3,4,b\n', "close its quotes"),
        ("row,col,kind\n1,2,a", "Line 1 is neither a point nor a known header"),
        ("7,1,2,a", "4 columns and no header"),
        ("x,y,X\n1,2,3", "Several columns could be"),
        ("Dear diary", "No table of points"),
        ("PK\3\4\0\0", "not a text file"),
    ],
)
def test_an_ambiguous_table_is_refused_by_file_and_line(read, text, message):
    with pytest.raises(OlconvError, match=message) as error:
        read(text)
    assert "points.csv" in str(error.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", ""),
        ("a.csv", "x,y,label\n"),
        ("a.geojson", "[]"),
        ("a.xml", "<CellCounter_Marker_File/>"),
    ],
)
def test_a_file_with_no_markers_has_no_rows(read, name, text):
    assert list(read(text, name).points) == ["x", "y", "label"]
    assert rows(read(text, name)) == []


def test_measurements_in_microns_need_the_pixel_size_and_may_cover_several_images(read):
    text = (
        "Image\tName\tClass\tCentroid X µm\tCentroid Y µm\n"
        "a.svs - 20x\tTumor\tTumor\t5\t10\na.svs - 20x\tPathCellObject\t\t1\t1\nb.svs\tB\tB\t2\t2\n"
    )
    assert rows(read(text, mpp=0.25, image="a.svs")) == [[20, 40, "Tumor"], [4, 4, ""]]
    with pytest.raises(OlconvError, match=r"3 points are in microns.*--mpp"):
        read(text)
    with pytest.raises(OlconvError, match=r"0 are named c\.svs"):
        read(text, mpp=1, image="c.svs")


def square(x, y, side):
    ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
    return {"type": "Polygon", "coordinates": [ring]}


def feature(geometry, label=None, **properties):
    classed = {"classification": {"name": label}} if label else {}
    return {"type": "Feature", "geometry": geometry, "properties": classed | properties}


@pytest.mark.parametrize(
    "cell",
    [
        feature(square(0, 0, 4), "a", objectType="detection", measurements={"m": float("nan")}),
        feature(square(0, 0, 4), "a", object_type="cell"),
        feature(square(0, 0, 4), "a") | {"id": "PathDetectionObject"},
        feature(square(0, 0, 9), "a", objectType="cell") | {"nucleusGeometry": square(0, 0, 4)},
    ],
)
def test_each_qupath_version_gives_its_cells_and_not_its_regions(read, cell):
    region = feature(square(0, 0, 20), "Stroma", objectType="annotation")
    for content in (
        cell,
        [cell, region],
        {"type": "FeatureCollection", "features": [region, cell]},
    ):
        assert rows(read(content, "a.geojson")) == [[2, 2, "a"]]


def test_without_detections_size_tells_nuclei_from_regions(read):
    points = {"type": "MultiPoint", "coordinates": [[1, 2], [3, 4]]}
    content = [
        feature(square(0, 0, 20), "a", objectType="annotation"),
        feature(square(0, 0, 900), "Stroma", objectType="annotation"),
        feature(points, classification={"names": ["T", "pos"]}),
        feature({"type": "Point", "coordinates": [5, 6]}),
    ]
    found = read(content, "a.geojson")
    assert rows(found) == [[10, 10, "a"], [1, 2, "T: pos"], [3, 4, "T: pos"], [5, 6, ""]]
    assert "1 regions" in found.notes[0]
    assert "1 outlines of at most 120 pixels" in found.notes[1]


def test_cell_counter_with_an_unescaped_name(read):
    marker = "<Marker><MarkerX>0</MarkerX><MarkerY>9</MarkerY></Marker>"
    text = (
        '<?xml version="1.0" encoding="UTF-8"?><CellCounter_Marker_File><Image_Filename>H&E.tif'
        "</Image_Filename><Marker_Type><Type>1</Type></Marker_Type>"
        f"<Marker_Type><Type>2</Type>{marker}</Marker_Type>"
        f"<Marker_Type><Type>3</Type><Name><b> & c</Name>{marker}</Marker_Type>"
        "</CellCounter_Marker_File>"
    )
    assert rows(read(text, "a.xml")) == [[0, 9, "2"], [0, 9, "<b> & c"]]


def test_xml_entities_are_never_read(read, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    text = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{tmp_path.as_uri()}/other.txt">]><a>&e;</a>'
    with pytest.raises(OlconvError, match="DOCTYPE"):
        read(text, "a.xml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "nested over 100"),
        ('{"features": [3]}', "not GeoJSON"),
        ("{", "not GeoJSON"),
    ],
    ids=["deep", "odd", "cut"],
)
def test_bad_json_is_refused(read, text, message):
    with pytest.raises(OlconvError, match=message):
        read(text, "a.geojson")


def test_too_many_points_are_refused(read, monkeypatch):
    monkeypatch.setattr(marks, "MAX_POINTS", 3)
    with pytest.raises(OlconvError, match="over 3 points"):
        read("1,2,a\n" * 4)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"detection": np.array([[0, 5]], np.uint8)}, [[-1, 4, "fibroblast"]]),
        ({"detection": np.zeros((0, 2))}, []),
        ({"inst_centroid": [[1.5, 2]], "inst_type": [[3]]}, [[1.5, 2, "3"]]),
        (
            {"id": [[2], [9]], "centroid": [[1, 2], [3, 4]], "class": [[6], [1]]},
            [[1, 2, "6"], [3, 4, "1"]],
        ),
    ],
)
def test_matlab_layouts(tmp_path, content, expected):
    savemat(tmp_path / "img1_fibroblast.mat", content)
    assert rows(read_annotations(tmp_path / "img1_fibroblast.mat")) == expected


@given(st.from_regex(r"[=+@<'\"a-][a-z1,;\"<>=+]{0,5}", fullmatch=True))
def test_a_label_stays_text_in_csv_and_reads_back(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "label.csv"
    write_tables(path, [pd.DataFrame({"x": [1], "y": [2], "label": [label]})])
    cell = pd.read_csv(path, dtype=str, keep_default_na=False)["label"][0]
    assert cell[0] not in "=+-@" or cell[1:].isdigit()
    if not label.startswith(("'=", "'+")):
        assert rows(read_annotations(path)) == [[1, 2, label]]


@pytest.mark.parametrize(
    ("pattern", "count", "note"),
    [
        ("nucls/*/labels/*.csv", 584, "no header"),
        ("qupath-geojson-cells/*.geojson", 121, "3 points have no class"),
        ("qupath-geojson-cells/*.geojson", 121, "7 regions"),
        ("qupath-geojson-points/demo_points.geojson", 24, "Tumor center"),
        ("qupath-measurements/*Detections.txt", 998, "Microns were turned"),
        ("cellcounter-xml/*.xml", 48, "Cell Counter"),
        ("consep-style-mat/masks/patch1.mat", 20, "CoNSeP"),
        ("../CRCHisto*/Classification/*/*.mat", 22_444, "CRCHistoPhenotypes"),
    ],
)
def test_real_exports(samples_folder, pattern, count, note):
    files = sorted(samples_folder.glob(pattern))
    assert sum(len(read_annotations(file, mpp=0.5).labelled) for file in files) == count
    assert note in inspect_file(files[0], reading=ReadingOptions(mpp=0.5))
