"""Ways to stop work that writes a folder: a kill, Ctrl-C and a full disk."""

import errno
import itertools
import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


def contents(folder):
    """Hidden files too, and empty folders."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }


@contextmanager
def before_each(names, folder, act):
    """Calls `act` with a count from 0, before these functions of `os` change `folder`."""
    count, folder = itertools.count(), Path(folder).absolute()

    def watched(function):
        def call(path, *arguments, **options):
            if Path(path).absolute().is_relative_to(folder) and os.path.lexists(path):
                act(next(count))
            return function(path, *arguments, **options)

        return call

    with mock.patch.multiple(os, **{name: watched(getattr(os, name)) for name in names}):
        yield


def what_kills_leave(work, folder):
    """Does `work(folder)`, and gives a copy of the folder from before each rename and removal."""
    copies = []

    def copy(number):
        copies.append(shutil.copytree(folder, f"{folder}-killed-{number}"))

    with before_each(("replace", "unlink", "rmdir"), folder, copy):
        work(folder)
    return list(map(Path, copies))


def failing(folder, write, error=None):
    """That write into `folder`, counted from 0, raises `error`, or else meets a full disk."""

    def fail(number):
        if number == write:
            raise error or OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return before_each(("replace",), folder, fail)


@contextmanager
def room_for(size):
    """The kernel lets no file grow past so many bytes, whichever library writes it."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
