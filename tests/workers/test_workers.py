import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import numpy as np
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
    monkeypatch.setattr(local, "Worker", None)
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


def test_an_item_that_kills_its_workers_can_become_a_result(two):
    found = dict(two.run(die, 99, range(4), if_fatal=str))
    assert "3 workers in turn died" in found.pop(2) and found == {0: 0, 1: -1, 3: -3}


def test_a_worker_may_die_in_the_middle_of_its_reply(two):
    def die_while_replying(*_):
        from multiprocessing.connection import Connection

        def send_half(pipe, data):
            os.write(pipe.fileno(), data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)

        if not Path("died").exists():
            Path("died").touch()
            Connection._send = send_half
        return "whole"

    assert list(two.run(die_while_replying, None, [0])) == [(0, "whole")] and Path("died").exists()


def test_a_worker_that_died_while_idle_costs_no_run(two, caplog):
    [(_, (pid, _))] = two.run(count, [], [0])
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert dict(two.run(pow, 2, [3])) == {3: 8} and not caplog.records


def test_workers_that_die_as_they_start_stop_the_command(two, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(Path.cwd()))
    with pytest.raises(ChildProcessError, match="exit status was 1"):
        list(two.run(count, [bytes(10**7)], [0]))


def test_a_worker_that_ignores_sigterm_is_stopped_too():
    def ignore(*_):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        return os.getpid()

    with Workers(2, threads=None) as workers:
        [(_, pid)] = workers.run(ignore, None, [0])
    assert not alive(pid)


def test_local_classes_travel_by_value_and_read_only_arrays_stay_so(two):
    class Holder:
        def __init__(self):
            self.fixed, self.free = np.arange(3), np.arange(3)
            self.fixed.flags.writeable = False

    [(_, copies)] = two.run(lambda *both: both, Holder(), [Holder()])
    for copy in copies:
        assert isinstance(copy, Holder) and copy.free.flags.writeable and not copy.fixed.flags.writeable


def test_what_cannot_be_unpickled_is_an_error_and_not_a_death(two):
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def raise_awkward(*_):
        raise Awkward(1, 2)

    with pytest.raises(RuntimeError, match="Awkward: 1 and 2"):
        list(two.run(raise_awkward, None, [0]))
    shared = Awkward(1, 2)
    for _ in range(2):
        with pytest.raises(TypeError, match="second"):
            list(two.run(count, shared, [0]))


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


@pytest.mark.parametrize(
    ("send", "end"), [(os.kill, signal.SIGKILL), (os.kill, signal.SIGINT), (os.killpg, signal.SIGINT)]
)
def test_a_script_needs_no_guard_and_leaves_no_orphan(send, end):
    Path("script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "script.py"], start_new_session=True, **pipes) as driver:
        pids = {int(driver.stdout.readline()) for _ in range(2)}
        send(driver.pid, end)
        _, errors = driver.communicate(timeout=60)  # the workers hold the pipes too
    assert len(pids - {driver.pid}) == 2
    assert errors.count(b"Traceback") == (1 if end == signal.SIGINT else 0) and b"Warning" not in errors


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
        monkeypatch.setattr(cluster, "TIMEOUT", 0.05)
        with pytest.raises(InputError, match="timed out"):
            Workers(cluster=address)
