import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from stops import contents, room_for, what_kills_leave

from sarjax.errors import InputError
from sarjax.formats.files import atomic, digest, fresh_directory, write_json


def test_a_file_appears_whole_with_ordinary_permissions(tmp_path):
    path = tmp_path / "new" / "folder" / "picture.png"
    with atomic(path) as temporary:
        temporary.write_text("whole")
        assert temporary.suffix == ".png"
        assert not path.exists()
    ordinary = tmp_path / "ordinary"
    ordinary.write_text("")
    assert path.read_text() == "whole"
    assert list(path.parent.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == stat.S_IMODE(ordinary.stat().st_mode)


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("ha")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_the_next_write_of_a_file_clears_a_killed_one(tmp_path):
    killed = what_kills_leave(lambda folder: write_json(folder / "a.json", 1), tmp_path / "out")
    assert all(list(folder.glob(".partial-*")) for folder in killed) and killed
    for folder in killed:
        write_json(folder / "a.json", 2)
        assert contents(folder) == {"a.json": b"2\n"}


def test_writers_of_one_file_take_turns(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda letter: write_json(tmp_path / "a", letter * 10**5), "abc"))
    assert (tmp_path / "a").read_text() in [f'"{letter * 10**5}"\n' for letter in "abc"]
    assert contents(tmp_path).keys() == {"a"}


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    def write(name, size):
        with atomic(tmp_path / "set") as draft:
            draft.mkdir()
            (draft / name).write_bytes(b"x" * size)

    write("old", 1)
    with pytest.raises(InputError, match="Make room"), room_for(10**5):
        write("new", 10**6)
    assert contents(tmp_path) == {"set": False, "set/old": b"x"}
    write("new", 2)
    assert contents(tmp_path) == {"set": False, "set/new": b"xx"}


def test_a_digest_follows_content_and_names_inside_but_not_the_place(tmp_path):
    for name, inside, text in "a1x", "b1x", "c1y", "d2x":
        write_json(tmp_path / name / inside, text)
    a, b, c, d = (digest(tmp_path / name) for name in "abcd")
    assert a == b and len({a, c, d}) == 3
    assert digest(tmp_path / "a/1") == digest(tmp_path / "d/2") != digest(tmp_path / "c/1")


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(InputError, match=r"file.result"), atomic(tmp_path / "file" / "result"):
        pass
    with pytest.raises(InputError, match=r"Cannot write .*file"):
        fresh_directory(tmp_path / "file")


def test_only_a_new_or_empty_folder_is_fresh(tmp_path):
    folder = fresh_directory(tmp_path / "a" / "b")
    assert fresh_directory(folder) == folder
    (folder / "result").write_text("kept")
    with pytest.raises(InputError, match="already holds files"):
        fresh_directory(folder)
    assert (folder / "result").read_text() == "kept"
