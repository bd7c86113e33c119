"""Several devices, several processes on loopback, and a kill."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from swarmsim.train import Run, load_policy, train

pytestmark = pytest.mark.slow


@pytest.fixture
def launch(tiny):
    started = []

    def start(out, updates, devices, *more):
        budget = ["--out", str(out), "--steps", str(updates * tiny.update)]
        command = [sys.executable, "-m", "swarmsim", "train", *tiny.flags(), *budget, *more]
        env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
        started.append(subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(*processes):
    for process in processes:
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors


def assert_close_runs(a, b):
    ours, theirs = (Run(out).checkpoint().arrays for out in (a, b))
    assert ours.keys() == theirs.keys()
    for name in ours.keys() - {"seconds"}:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-4, err_msg=name)
    assert len(Run(a).metrics()) == len(Run(b).metrics())


def test_four_devices_train_as_one(launch, finished, tmp_path):
    finish(launch(tmp_path, 6, 4))
    assert_close_runs(tmp_path, finished)


def test_two_processes_resume_and_train_as_one(tiny, launch, finished, tmp_path):
    with pytest.raises(ZeroDivisionError):  # leaves the checkpoint of the first update
        tiny.train(tmp_path, on_update=lambda row: 1 / (row["steps"] - 2 * tiny.update))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = ["--resume", "--coordinator", address, "--processes", "2", "--process-id"]
    finish(*[launch(tmp_path, 6, 2, *cluster, number) for number in "01"])
    assert_close_runs(tmp_path, finished)


def test_a_killed_run_loads_and_resumes(tiny, launch, tmp_path):
    process = launch(tmp_path, 3000, 1)
    assert any("coverage" in line for line in process.stderr)
    process.kill()
    process.wait()
    load_policy(tmp_path)
    updates = Run(tmp_path).checkpoint().steps // tiny.update + 2
    train(None, tmp_path, steps=updates * tiny.update, resume=True)
    assert len(Run(tmp_path).metrics()) == updates
