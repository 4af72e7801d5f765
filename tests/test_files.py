import errno
import os
import resource
import shutil
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from cocycle import InputError, files

NAMES = ("model", "predictions", "metrics")


def edition(number, folder="out"):
    return {Path(folder, name): f"{number} {name}".encode() for name in NAMES}


def editions(folder):
    found = {path.name: path.read_text() for path in Path(folder).glob("[!.]*")}
    assert all(text.endswith(name) for name, text in found.items())
    return [text.split()[0] for text in found.values()]


def moments_of(action, folder, monkeypatch):
    """Copies of the folder as a kill would leave it, before each change that the action makes to the disk."""
    copies, numbers = [], count()

    def watched(change):
        def call(*given, **named):
            copies.append(shutil.copytree(folder, f"{folder}-{next(numbers)}"))
            return change(*given, **named)

        return call

    with monkeypatch.context() as patch:
        for owner, name in [(os, "fsync"), (Path, "replace"), (Path, "unlink")]:
            patch.setattr(owner, name, watched(getattr(owner, name)))
        action()
    return copies


def test_after_any_two_kills_the_same_write_finishes_and_a_whole_set_is_protected(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    Path("out").mkdir()
    moments = moments_of(lambda: files.write(edition(1)), "out", monkeypatch)
    assert {len(editions(folder)) for folder in moments} == {0, 1, 2, 3}
    for folder in [folder for folder in moments if len(editions(folder)) < 3]:
        for again in moments_of(lambda folder=folder: files.write(edition(2, folder)), folder, monkeypatch):
            assert len(set(editions(again))) <= 1
            if len(editions(again)) < 3:
                files.write(edition(3, again))
                assert editions(again) == ["3"] * 3
        with pytest.raises(InputError, match="already exists"):
            files.write(edition(4, folder))


def test_a_kill_while_overwriting_never_mixes_old_and_new(monkeypatch):
    files.write(edition(1))
    for folder in moments_of(lambda: files.write(edition(2), overwrite=True), "out", monkeypatch):
        assert len(set(editions(folder))) <= 1
        if "1" in editions(folder):
            with pytest.raises(InputError, match="already exists"):
                files.write(edition(3, folder))
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(NAMES)


@contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_file_that_does_not_fit_is_named_and_the_old_ones_stay():
    files.write(edition(1))
    with pytest.raises(OSError, match=r"^Cannot write out/predictions: File too large") as caught, room_for(1000):
        files.write(edition(2) | {Path("out/predictions"): bytes(2000)}, overwrite=True)
    assert caught.value.errno == errno.EFBIG
    assert editions("out") == ["1"] * 3 and len(list(Path("out").iterdir())) == 3


def test_only_abandoned_drafts_are_swept():
    old, recent, users = (Path(f".{name}.part") for name in ("a" * 32, "b" * 32, "notes"))
    for path, age in [(old, 2 * files.ABANDONED_AFTER), (recent, 1), (users, 10**6)]:
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
    files.write({Path("file"): b""})
    assert [path.exists() for path in (old, recent, users)] == [False, True, True]
    with files.claimed(Path()):
        assert [path.exists() for path in (recent, users)] == [False, True]


def test_a_folder_has_one_claim_at_a_time_and_keeps_no_trace_of_it():
    for _ in range(2):
        with files.claimed(Path("out")):
            for _ in range(2):
                with pytest.raises(InputError, match="Another command is writing to out"), files.claimed(Path("out")):
                    pass
    assert not Path("out").exists()
