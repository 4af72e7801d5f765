import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import pytest

from cocycle.errors import Diverged, InputError
from cocycle.workers import Workers, cluster, local


def count(seen, item):
    seen.append(item)
    return os.getpid(), len(seen)


def fail(_, error):
    raise error


def nap(_, seconds):
    time.sleep(seconds)


def die(lives, item):
    """Log the call, and be killed the first few times on item 2."""
    with Path("calls").open("a") as log:
        log.write(f"{item}")
    if item == 2 and Path("calls").read_text().count("2") <= lives:
        os.kill(os.getpid(), signal.SIGKILL)
    return -item


def threads_used(*_):
    import threadpoolctl
    import torch

    return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}


def alive(pid):
    with suppress(FileNotFoundError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


@pytest.fixture
def two():
    with Workers(2, threads=None) as workers:
        yield workers


def test_workers_stay_warm_and_keep_what_is_shared():
    seen = []
    with Workers(2, threads=None) as workers:
        calls = [found for items in (range(5), range(5, 9)) for found in workers.run(count, seen, items)]
        assert [length for _, (_, length) in workers.run(count, [], [0])] == [1]
    pids = {pid for _, (pid, _) in calls}
    assert sorted(item for item, _ in calls) == list(range(9)) and not seen
    assert len(pids) <= 2 and os.getpid() not in pids and not any(map(alive, pids))
    for pid in pids:
        lengths = [length for _, (other, length) in calls if other == pid]
        assert lengths == list(range(1, len(lengths) + 1))


def test_no_process_starts_for_nothing_or_unasked_for_one_item(monkeypatch):
    monkeypatch.setattr(local, "Process", None)
    monkeypatch.setattr(local, "cores", lambda: 64)
    assert list(Workers(4).run(count, [], [])) == []
    assert dict(Workers(None).run(count, [], "a")) == {"a": (os.getpid(), 1)}
    assert [Workers(None, threads=n).room for n in (1, 8, 100, None)] == [16, 8, 1, 1]
    assert Workers(None, device="cuda").room == 1


def test_items_are_drawn_as_there_is_room(two):
    drawn = []
    for done, _ in enumerate(two.run(count, [], (drawn.append(item) for item in range(6)))):
        assert len(drawn) <= done + 2
    assert done == 5


def test_errors_arrive_as_themselves_and_leave_no_stale_result(two):
    for error in InputError("wrong"), Diverged("not finite"):
        with pytest.raises(type(error)) as caught:
            list(two.run(fail, None, [error, error]))
        assert str(caught.value) == str(error) and "in fail" in str(caught.value.__cause__)
    assert next(two.run(nap, None, [0, 600]))[0] == 0
    assert dict(two.run(pow, 2, range(4))) == {0: 1, 1: 2, 2: 4, 3: 8}


def test_only_a_killed_workers_item_runs_again(two):
    assert sorted(two.run(die, 2, range(5))) == [(item, -item) for item in range(5)]
    assert sorted(Path("calls").read_text()) == list("0122234")
    Path("calls").unlink()
    with pytest.raises(ChildProcessError, match=r"3 workers in turn died.*-9"):
        list(two.run(die, 99, [2]))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_call_has_its_threads_wherever_it_runs(jobs):
    import torch

    before = torch.get_num_threads()
    with Workers(jobs, threads=2) as workers:
        assert dict(workers.run(threads_used, None, [0])) == {0: {2}}
    assert torch.get_num_threads() == before


SCRIPT = """
import os, signal, time
from cocycle.workers import Workers

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it

def work(_, item):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

with Workers(2, threads=None) as workers:
    list(workers.run(work, None, range(2)))
"""


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGINT])
def test_a_script_needs_no_guard_and_leaves_no_orphan(end):
    Path("script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as driver:
        pids = {int(driver.stdout.readline()) for _ in range(2)}
        driver.send_signal(end)
        driver.communicate(timeout=60)  # the workers hold the pipe too
    assert len(pids - {driver.pid}) == 2


def test_mistakes_are_refused_at_once(monkeypatch):
    for wrong in {"jobs": 0}, {"threads": -1}, {"jobs": 1.5}, {"cluster": "auto", "device": "cuda:1"}:
        with pytest.raises(InputError, match="must be"):
            Workers(**wrong)
    for address in "local", "", "127.0.0.1:port", "http://127.0.0.1:8265":
        with pytest.raises(InputError, match="HOST:PORT"):
            Workers(cluster=address)
    monkeypatch.setattr(cluster, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install ray"):
        Workers(cluster="auto")


def test_an_address_where_ray_does_not_answer(monkeypatch):
    def greet_as_a_web_server():
        with server.accept()[0] as client:
            client.recv(100)
            client.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\n")

    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match=r"No Ray cluster answers.*refused"):
            Workers(cluster=address)
        server.listen()
        Thread(target=greet_as_a_web_server).start()
        with pytest.raises(InputError, match="another kind of server"):
            Workers(cluster=address)
        monkeypatch.setattr(cluster, "PATIENCE", 0.05)
        with pytest.raises(InputError, match="timed out"):
            Workers(cluster=address)
