"""The one way to write results, stopped at every step and run twice at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from stops import contents, failing, room_for, what_kills_leave

from sarjax.errors import InputError
from sarjax.formats.files import write_json
from sarjax.formats.folders import claimed, clear_partials, new_files, results_folder


def squares(folder, numbers=(1, 2, 3), made=None, power=2):
    def square(number):
        write_json(place(f"{number}.json"), number**power)
        if made is not None:
            made.append(number)
        return number**power

    with results_folder(folder, {"power": power}) as place:
        total = sum(place.kept(n, lambda n=n: square(n)) for n in numbers)
        write_json(place("sum.json"), total)


WHOLE = {"1.json": b"1\n", "2.json": b"4\n", "3.json": b"9\n", "sum.json": b"14\n"}


def test_a_kill_at_any_step_leads_to_the_same_folder(tmp_path):
    killed = what_kills_leave(squares, tmp_path / "out")
    assert contents(tmp_path / "out") == WHOLE and len(killed) > 16
    for folder in killed[:-1]:
        finished, made = len(list(folder.glob(".unfinished/[!.]*"))), []
        squares(folder, made=made)
        assert contents(folder) == WHOLE and len(made) == 3 - finished
    with pytest.raises(InputError, match="already holds files"):  # It had only the lock to remove.
        squares(killed[-1])
    assert contents(killed[-1]) == WHOLE


@pytest.mark.parametrize("write", range(8))
@pytest.mark.parametrize("error", [KeyboardInterrupt, None], ids=["ctrl-c", "full disk"])
def test_a_stop_keeps_what_is_finished(tmp_path, write, error):
    out, made = tmp_path / "out", []
    stopped = pytest.raises(error or InputError, match=None if error else "No space.*Make room")
    with failing(out, write, error), stopped:
        squares(out)
    assert out.exists() == (write > 1) and not list(tmp_path.rglob(".partial*"))
    squares(out, made=made)
    assert contents(out) == WHOLE and made == [1, 2, 3][max(write - 1, 0) // 2 :]


def test_a_stopped_folder_refuses_another_task_and_drops_what_is_outdated(tmp_path):
    with failing(tmp_path, 7), pytest.raises(InputError):
        squares(tmp_path, (1, 2, 5))
    before, made = contents(tmp_path), []
    with pytest.raises(InputError, match="power = 2, and these would have 3"):
        squares(tmp_path, power=3)
    assert contents(tmp_path) == before
    (tmp_path / "2.json").write_text("changed")
    squares(tmp_path, made=made)
    assert contents(tmp_path) == WHOLE and made == [2, 3]


def test_a_second_run_is_refused_before_the_first_has_written_anything(tmp_path):
    with results_folder(tmp_path / "out", {"power": 2}) as place:
        with pytest.raises(InputError, match="Another run is writing"):
            squares(tmp_path / "out")
        write_json(place("mine.json"), 1)
    assert contents(tmp_path / "out") == {"mine.json": b"1\n"}


def test_of_many_at_once_exactly_one_succeeds(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(squares, tmp_path / "out", [n]) for n in range(6)]
    (winner,) = [n for n, run in enumerate(runs) if run.exception() is None]
    assert all(isinstance(run.exception(), InputError | None) for run in runs)
    assert contents(tmp_path / "out").keys() == {f"{winner}.json", "sum.json"}


def test_a_full_disk_in_a_librarys_own_file_gives_the_same_message(tmp_path):
    with pytest.raises(InputError, match="Make room"), claimed(tmp_path), room_for(10**5):
        (tmp_path / "events").write_bytes(bytes(10**6))


def test_partial_files_are_cleared_but_not_those_of_a_run_inside(tmp_path):
    with claimed(tmp_path) as outer, claimed(tmp_path / "stage") as inner:
        (outer / "deep" / ".partial-folder").mkdir(parents=True)
        (inner / ".partial-file").touch()
        clear_partials(outer)
    assert contents(tmp_path).keys() == {"deep", "stage", "stage/.partial-file"}


def pair(folder):
    with new_files(folder / "a.png", folder / "a.npz"):
        write_json(folder / "a.png", 1)
        write_json(folder / "a.npz", 2)


def test_new_files_follow_a_kill_but_replace_nobody_elses(tmp_path):
    *killed, last_but_one, _ = what_kills_leave(pair, tmp_path / "out")
    for folder in killed:
        pair(folder)
        assert contents(folder) == {"a.png": b"1\n", "a.npz": b"2\n"}
    with pytest.raises(InputError, match=r"a\.npz already exists"):
        pair(last_but_one)
    (tmp_path / "a.png").write_text("theirs")
    with pytest.raises(InputError, match=r"a\.png already exists"):
        pair(tmp_path)
    assert (tmp_path / "a.png").read_text() == "theirs"
    with new_files(tmp_path / "new" / "a.npz"), pytest.raises(InputError, match="Another run"):
        pair(tmp_path / "new")
