import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved by XDG_CACHE_HOME")
def test_a_second_run_finds_its_code_in_a_private_folder(tmp_path):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    plain |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_LOG_COMPILES": "1"}
    command = [
        sys.executable,
        "-m",
        "swarmsim",
        "run",
        "coins",
        "--policy",
        "random",
        "--actions",
        "2",
    ]
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=plain, check=True, capture_output=True, text=True)
        for _ in range(2)
    )
    assert "cache hit" not in first.stderr
    assert "cache hit" in second.stderr
    assert (tmp_path / "swarmsim/compiled").stat().st_mode & 0o777 == 0o700
