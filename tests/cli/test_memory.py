import resource

import pytest

import sarjax
from sarjax._backend.memory import free_host_bytes, require_memory
from sarjax.errors import InputError

MEMINFO = {"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n"}
SECOND = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "5000\n",
    "sys/fs/cgroup/pod/memory.current": "4000\n",
    "sys/fs/cgroup/pod/memory.stat": "anon 3700\nactive_file 100\ninactive_file 200\n",
}
FIRST = {
    "proc/self/cgroup": "5:cpu:/docker/a\n4:memory:/docker/a\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
}


@pytest.mark.parametrize(("files", "free"), [({}, 8000 * 1024), (SECOND, 1300), (FIRST, 2000)])
def test_the_tightest_limit_counts(tmp_path, files, free):
    for name, text in (MEMINFO | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_host_bytes(tmp_path) == free


def test_a_limit_on_the_address_space_counts(tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/status").write_text("Name:\tpython\nVmSize:\t 3 kB\nVmData:\t 2 kB\n")
    limits = {resource.RLIMIT_AS: 5000, resource.RLIMIT_DATA: resource.RLIM_INFINITY}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits[kind],) * 2)
    assert free_host_bytes(tmp_path) == 5000 - 3 * 1024


def test_chips_count_toward_the_memory():
    with pytest.raises(InputError, match="Lower batch or size"):
        sarjax.dataset("short_cpi", batch=60_000, size=4096)
    with pytest.raises(InputError, match=r"chips\.patches"):
        sarjax.dataset("short_cpi", overrides={"regimes.short_cpi.chips.patches": ((2**18,) * 2,)})


def test_a_refusal_gives_the_size_and_the_advice():
    require_memory(1024, "Unused.")
    with pytest.raises(InputError, match=r"1,048,576\.0 GiB of memory.*free\. Ask for less\.$"):
        require_memory(2**50, "Ask for less.")
