import stat

import pytest

from sarjax.errors import InputError
from sarjax.formats.files import atomic, fresh_directory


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
