"""Real processes, really killed."""

import glob
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

SLOW = """
import time
from slowwave.experiments.continual.method import Method

class Slow(Method):
    def remember(self, task):
        time.sleep(0.1)
"""
METHODS = "rehearsal+spike-replay+slow:Slow,si+slow:Slow"


def start(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True, **options)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def count(folder, pattern):
    # The module, unlike Path.glob, copes with folders that vanish meanwhile.
    return len(glob.glob(pattern, root_dir=folder))  # noqa: PTH207


@pytest.fixture
def sweep(slowwave, tiny, tmp_path, records):
    """A command, its output folder, and what it gives when nothing disturbs it."""
    (tmp_path / "slow.py").write_text(SLOW)
    sys.modules.pop("slow", None)
    command = ("run", tiny(), "--methods", METHODS, "--checkpoint-every", 0, "--out")
    assert slowwave(*command, tmp_path / "unbroken")[0] == 0
    return (*command, tmp_path / "out"), tmp_path / "out", records(tmp_path / "unbroken")


def test_kills_at_several_moments_change_nothing(sweep, slowwave, records):
    command, out, expected = sweep
    moments = [
        lambda: count(out, "plans/*.json"),
        lambda: count(out, "checkpoints/*/state.safetensors"),
        lambda: count(out, "runs/*.json") >= 1 and count(out, "checkpoints/si*/state.safetensors"),
        lambda: count(out, "runs/*.json") >= 3,
    ]
    for moment in moments:
        process = start("slowwave", *command)
        wait_for(moment)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert slowwave(*command)[0] == 0
    assert records(out) == expected
    assert len((out / "results.csv").read_text().splitlines()) == 1 + len(expected)
    assert not count(out, "checkpoints/*/*")


def test_workers_end_with_a_killed_command(sweep, slowwave, records):
    command, out, expected = sweep
    process = start("slowwave", *command, "--jobs", 2)
    wait_for(lambda: count(out, "checkpoints/*/state.safetensors"))
    workers = [
        p for p in psutil.Process(process.pid).children() if "popen_loky" in str(p.cmdline())
    ]
    process.kill()
    process.wait()
    assert len(workers) == 2

    def gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(gone, workers)), seconds=20)
    assert slowwave(*command)[0] == 0
    assert records(out) == expected


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_says_how_to_go_on(sweep, jobs):
    command, out, _ = sweep
    process = start(
        *("slowwave", *command, "--jobs", jobs),
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: count(out, "checkpoints/*/state.safetensors"))
    os.killpg(process.pid, signal.SIGINT)
    _, error = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "run the same command to go on" in error
    assert "Traceback" not in error
    assert not count(out, "failures/*")


def test_two_commands_share_one_folder(sweep, records):
    command, out, expected = sweep
    processes = [start("slowwave", *command) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert records(out) == expected
    assert len((out / "results.csv").read_text().splitlines()) == 1 + len(expected)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(sweep, records, tmp_path):
    from distributed import LocalCluster

    command, out, expected = sweep
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        homes = [tmp_path / "worker-1", tmp_path / "worker-2"]
        processes = []
        try:
            for home in homes:
                home.mkdir()
                worker = ("distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny")
                options = ("--nthreads", 1, "--host", "127.0.0.1", "--no-dashboard")
                environment = os.environ | {"SLOWWAVE_CACHE": str(home)}
                processes.append(start(*worker, *options, cwd=home, env=environment))
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            processes.append(start("slowwave", *command, "--scheduler", cluster.scheduler_address))
            wait_for(lambda: count(homes[0], "cluster/checkpoints/*/state.safetensors"))
            processes[0].kill()
            assert processes[-1].wait(timeout=180) == 0
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert records(out) == expected
