"""Keeping JAX's cache of compiled programs whole. Importing this does not load JAX.

JAX writes an entry in place and never again, so one that a kill or a full disk cut off would stay.
"""

from pathlib import Path

MOST_BYTES = 2**30
"""Beyond this, JAX drops the entries that were used longest ago."""

# The names that JAX gives to an entry, to the time of its last use, and to its writers' lock.
_ENTRY, _USED, _LOCK = "-cache", "-atime", ".lockfile"


def repair(folder: Path) -> None:
    """Removes the entries that cannot be read. Only those changed since the last call are read."""
    import filelock
    from jax._src.compilation_cache import decompress_executable

    checked = folder / ".checked"
    with filelock.FileLock(folder / _LOCK, timeout=10):
        since = checked.stat().st_ctime_ns if checked.exists() else 0
        for entry in folder.glob(f"*{_ENTRY}"):
            used = entry.with_name(entry.name.removesuffix(_ENTRY) + _USED)
            if entry.stat().st_ctime_ns >= since:
                try:
                    decompress_executable(entry.read_bytes())
                except Exception:  # Each compression library has an error of its own.
                    entry.unlink()
                    used.unlink(missing_ok=True)
                    continue
            if not used.exists():  # Without it, JAX can write no other entry.
                used.touch()
        checked.touch()
