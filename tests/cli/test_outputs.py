import pytest

from sarjax.formats.files import results_folder


def test_a_failure_removes_only_what_it_wrote(tmp_path):
    with pytest.raises(KeyboardInterrupt), results_folder(tmp_path / "out") as place:
        place("mine").touch()
        (tmp_path / "out" / "theirs").touch()
        raise KeyboardInterrupt
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["theirs"]


def test_a_failure_keeps_a_folder_that_was_there(tmp_path):
    with pytest.raises(KeyboardInterrupt), results_folder(tmp_path):
        raise KeyboardInterrupt
    assert tmp_path.is_dir()
