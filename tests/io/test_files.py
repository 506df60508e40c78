import zipfile

import pytest

from gwd_ssc.errors import UserError
from gwd_ssc.io import files
from gwd_ssc.io.files import File, atomic_write, read_files, walk


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def test_a_zip_reads_like_a_folder(write, tmp_path):
    members = {"b.TXT": "2", "deep/c.txt": "3", "a.txt": "1", "__MACOSX/a.txt": "", "x.md": ""}
    for path in write(members), zipped(tmp_path / "a.ZIP", members):
        found = [(file.stem, file.text()) for file in read_files(path, (".txt",))]
        assert found == [("a", "1"), ("b", "2"), ("c", "3")]


def test_a_truncated_zip_is_refused(tmp_path):
    path = zipped(tmp_path / "a.zip", {"a.txt": "1"})
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(UserError, match=r"a\.zip: not a readable zip"):
        list(read_files(path, (".txt",)))


@pytest.mark.parametrize("limit", ["MAX_ZIP_BYTES", "MAX_ZIP_MEMBERS"])
def test_a_zip_past_a_limit_is_refused_before_anything_is_read(tmp_path, monkeypatch, limit):
    path = zipped(tmp_path / "a.zip", {f"{n}.txt": "0" * 10_000 for n in range(3)})
    monkeypatch.setattr(files, limit, {"MAX_ZIP_BYTES": 25_000, "MAX_ZIP_MEMBERS": 2}[limit])
    with pytest.raises(UserError, match="limit"):
        next(read_files(path, (".txt",)))


def test_large_yaml_is_refused_in_a_folder_or_a_zip(write, tmp_path):
    members = {"a.yaml": " " * (4 * 2**20 + 1)}
    for path in write(members), zipped(tmp_path / "a.zip", members):
        with pytest.raises(UserError, match=r"a\.yaml: larger than the limit of 4 MiB"):
            next(read_files(path, (".yaml",)))


def test_xml_is_limited_by_its_elements(monkeypatch):
    monkeypatch.setattr(files, "MAX_XML_ELEMENTS", 3)
    assert len(File("a.xml", b"<a><b/><b/></a>").xml()) == 2
    with pytest.raises(UserError, match="limit of 3 elements"):
        File("a.xml", b"<a><b/><b/><b/></a>").xml()


def test_xml_entities_and_deep_json_are_refused():
    with pytest.raises(UserError, match="not usable XML"):
        File("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>').xml()
    with pytest.raises(UserError, match=r"a\.json"):
        File("a.json", b"[" * 200_000).json()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "new" / "a.txt"
    with atomic_write(path) as temporary:
        temporary.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_folder_is_listed_once_however_it_is_linked(tmp_path):
    for name in "in/real/a.jpg", "elsewhere/b.jpg", "beside.jpg":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"here": ".", "up": "..", "alias": "real", "one": "../elsewhere", "two": "../elsewhere"}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    found = walk(tmp_path / "in", (".jpg",))
    assert found == [tmp_path / "in/one/b.jpg", tmp_path / "in/real/a.jpg"]
