import json
import subprocess
import sys

import pytest
from PIL import Image

from gwd_ssc.cli import main
from gwd_ssc.synthetic.downloads import download, write_files

BOX, FAR = "0 0 10 0 10 10 0 10", "50 0 60 0 60 10 50 10"
POINTS = [[0, 0], [10, 0], [10, 10], [0, 10]]
SHIP = "".join(
    f"<mbox_{key}>{value}</mbox_{key}>"
    for key, value in {"cx": 5, "cy": 5, "w": 10, "h": 10, "ang": 0}.items()
)
TASK1 = f"1 0.9 {FAR}\n1 0.5 {BOX}\n"

# One object, found after one false detection.
CASES = {
    "dota": {"gt/1.txt": f"{BOX} ship 0", "det/Task1_ship.txt": TASK1},
    "hrsc2016": {
        "gt/1.xml": f"<HRSC_Image><HRSC_Object>{SHIP}</HRSC_Object></HRSC_Image>",
        "det/Task1_ship.txt": TASK1,
    },
    "ucas-aod": {
        "gt/PLANE/P0001.txt": f"{BOX} 0 0 0 10 10",
        "det/Task1_plane.txt": TASK1.replace("1 0.", "P0511 0."),
    },
    "icdar2013": {"gt/gt_img_1.txt": '0 0 9 9 "a"', "det/res_img_1.txt": "50,0,59,9\n0,0,9,9"},
    "icdar2015": {"gt/gt_img_1.txt": f"{BOX} a", "det/RES_IMG_1.TXT": f"{FAR}\n{BOX}"},
    "mlt2017": {"gt/gt_img_1.txt": f"{BOX} Latin a", "det/res_img_1.txt": f"{FAR} 1\n{BOX} .5"},
    "ctw1500": {"gt/0001001.txt": f"{BOX},####a", "det/1001.txt": f"{FAR}\n{BOX}"},
    "totaltext": {
        "gt/poly_gt_img1.txt": "x: [[50 60 60 50]], y: [[0 0 9 9]], ornt: [], transcriptions: []",
        "det/img1.txt": f"{FAR}\n0,50,0,60,9,60,9,50",
    },
    "art": {
        "gt/a.json": json.dumps({"gt_1": [{"points": POINTS}]}),
        "det/a.json": json.dumps({"res_1": [{"points": POINTS}] * 2}),
    },
    "cocotext": {
        "gt/a.json": json.dumps(
            {
                "imgs": {"1": {"set": "val", "file_name": "a.jpg"}},
                "imgToAnns": {"1": [2]},
                "anns": {
                    "2": {
                        "bbox": [0, 0, 10, 10],
                        "mask": [0, 0, 1, 0, 1, 1],
                        "legibility": "legible",
                    }
                },
            }
        ),
        "det/a.json": json.dumps([{"image_id": 1, "bbox": [0, 0, 10, 10], "score": 1}] * 2),
    },
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(protocol, files, *options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return main(
            ["score", protocol, "--gt", "gt", "--det", "det", *options]
        ), *capsys.readouterr()

    return run


@pytest.mark.parametrize("protocol", CASES)
@pytest.mark.parametrize("windows", [False, True])
def test_every_protocol_scores_its_own_files(run, protocol, windows):
    files = CASES[protocol]
    if windows:
        files = {name: "\ufeff" + text.replace("\n", " \r\n\r\n") for name, text in files.items()}
    status, out, err = run(protocol, files, "--json")
    result = json.loads(out)
    assert (status, err) == (0, "")
    if "mAP" in result:
        assert [result["mAP"], *result["AP"].values()] == [0.5, 0.5]
    else:
        assert (result["precision"], result["recall"], result["hmean"]) == (0.5, 1, 2 / 3)


def test_the_table_names_what_was_measured(run):
    _, out, _ = run("dota", CASES["dota"], "--ap", "voc12", "--iou", "50:95")
    rows = [line.split() for line in out.splitlines() if not line.startswith("-")]
    assert " ".join(rows[0]) == "VOC12 AP at IoU 0.50:0.95 %"
    assert rows[1:] == [[name, "50.00"] for name in ("ship", "mAP", "AP50", "AP75", "AP50:95")]


@pytest.mark.parametrize(
    ("protocol", "name", "text", "message"),
    [
        ("dota", "det/Task1_ship.txt", f"\n2 0.5 {BOX}", "Task1_ship.txt:2: detections for '2'"),
        ("dota", "det/Task1_ship.txt", f"1 nan {BOX}", "Task1_ship.txt:1: 'nan' is not a finite"),
        ("dota", "det/Task1_ship.txt", TASK1[:-4], "Task1_ship.txt:2: expected an image, a score"),
        ("dota", "det/Task1_shp.txt", TASK1, "Task1_shp.txt: unknown class 'shp'"),
        ("dota", "det/old/Task1_ship.txt", TASK1, "has the same name as"),
        ("dota", "gt/2.txt", f"{BOX} shp 0", "2.txt:1: unknown class 'shp'"),
        ("icdar2015", "det/res_img_2.txt", BOX, "res_img_2.txt: detections for 'res_img_2'"),
        ("icdar2013", "det/res_img_1.txt", "9,0,5,5", "res_img_1.txt:1: the box from (9, 0)"),
        ("mlt2017", "det/res_img_1.txt", f"{BOX} 1\n{BOX}", "res_img_1.txt:2: has no confidence"),
        ("ctw1500", "det/1001.txt", f"{BOX} 25", "1001.txt:1: expected pairs"),
        ("art", "det/a.json", '{"res_1": [\n{"poi', "a.json:2: not valid JSON"),
        ("art", "det/a.json", '{"res_2": []}', "a.json: detections for 'res_2'"),
        ("cocotext", "det/a.json", '[{"image_id": 5}]', "detections[0]: detections for '5'"),
    ],
)
def test_bad_input_gives_a_message_and_no_score(run, protocol, name, text, message):
    status, out, err = run(protocol, CASES[protocol] | {name: text})
    assert (status, out) == (1, "") and message in err


def test_degenerate_polygons_are_counted(run):
    files = CASES["ctw1500"] | {"det/1001.txt": f"{BOX}\n5,5\n6,6\n0,0,9,9,9,0,0,9"}
    status, out, err = run("ctw1500", files, "--json")
    assert (status, json.loads(out)["precision"]) == (0, 0.25)
    assert "2 detections (under three points), 1 detections (self-crossing)" in err


def test_own_classes_need_no_list_unless_one_side_lacks_them(run):
    files = {"gt/1.txt": f"{BOX} buoy", "det/Task1_buoy.txt": TASK1, "det/Task1_raft.txt": ""}
    assert json.loads(run("dota", files, "--json")[1])["AP"] == {"buoy": 0.5}
    assert run("dota", {"det/Task1_raft.txt": TASK1})[0] == 1
    assert json.loads(run("dota", {}, "--json", "--classes", "buoy", "raft")[1])["mAP"] == 0.5


def test_labels_may_be_a_split_of_any_dataset(run, tmp_path):
    (tmp_path / "gt/images/val").mkdir(parents=True)
    Image.new("RGB", (100, 100)).save(tmp_path / "gt/images/val/1.png")
    files = {"gt/labels/val/1.txt": "0 0 0 .1 0 .1 .1 0 .1", "det/Task1_0.txt": TASK1}
    _, out, _ = run("dota", files, "--json", "--dataset", "yolo-obb", "--split", "val")
    assert json.loads(out)["mAP"] == 0.5


@pytest.mark.parametrize("options", [["--dataset", "auto"], ["--split", "val"]])
@pytest.mark.parametrize(
    "lines",
    [
        [f"7 0.9 {FAR}"],  # Merged, and named by a number.
        [f"007__100__0___0 0.9 {FAR}", f"007__100__50___0 0.8 {BOX}"],
    ],
)
def test_ultralytics_task1_files_are_scored_on_whole_images(run, tmp_path, options, lines):
    files = {"gt/data.yaml": "val: images/val\nnames: [river barge]"}
    (tmp_path / "gt/images/val").mkdir(parents=True)
    for left, x in (0, 0.5), (50, 0):
        name = f"007__100__{left}___0"
        Image.new("RGB", (100, 100)).save(tmp_path / f"gt/images/val/{name}.png")
        files[f"gt/labels/val/{name}.txt"] = f"0 {x} 0 {x + 0.1} 0 {x + 0.1} .1 {x} .1"
    files["det/Task1_river-barge.txt"] = "\n".join(lines)
    _, out, _ = run("dota", files, "--json", "--ap", "voc12", *options)
    assert json.loads(out)["AP"] == {"river barge": 1}


def test_a_dataset_of_several_splits_needs_one_named(run, tmp_path):
    write_files(tmp_path / "gt", download("msra-td500", ["train", "test"]))
    files = {"det/res_IMG_0003.txt": "10,20,50,20,50,40,10,40"}
    assert "which split of gt to score: train, test" in run("icdar2015", files, "--dataset=auto")[2]
    assert json.loads(run("icdar2015", files, "--split", "test", "--json")[1])["hmean"] == 1


def test_a_detection_in_a_dont_care_region_counts_as_nothing(run, tmp_path):
    region = {"label": "__ignore__", "points": [[40, 0], [99, 0], [99, 50], [40, 50]]}
    shapes = [{"label": "buoy", "points": POINTS}, {"label": "ship", "points": POINTS}, region]
    write_files(tmp_path / "gt", {"1.png": None, "1.json": {"shapes": shapes}})
    outside = TASK1.replace(FAR, "20 0 30 0 30 10 20 10")
    files = {"det/Task1_ship.txt": TASK1, "det/Task1_buoy.txt": outside}
    _, out, _ = run("dota", files, "--json", "--dataset", "auto")
    assert json.loads(out)["AP"] == {"buoy": 0.5, "ship": 1}


def test_scoring_imports_nothing_heavy(run):
    run("dota", CASES["dota"])
    code = (
        "import sys; from gwd_ssc.cli import main;"
        "assert main(['score', 'dota', '--gt', 'gt', '--det', 'det']) == 0;"
        "assert not {'torch', 'cv2', 'scipy', 'mmengine'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
