"""The memory that one step of an environment needs, estimated from its sizes alone."""

import math
from typing import Any

from swarmsim import memory
from swarmsim.observations import GridObs

PAIR_BYTES = {"dist": 4, "adj": 2, "reach": 2, "comm_graph": 2}


def check_memory(env: Any) -> None:
    """Refuse an `Env` whose largest arrays cannot fit. State counts twice: before, and after."""
    layout, n, fields = env.layout, env.n_agents, env.requires
    cells = math.prod(layout.lattice.shape) if layout.lattice else 0
    delay = 0 if env.radio is None else getattr(env.radio, "delay", 1)
    planes = env.obs.obs_channels if isinstance(env.obs, GridObs) else 0
    sizes = {
        "bodies": 200 * n + 24 * layout.n_objectives,
        "LiDAR scans": 24 * n * env.lidar.rays * ("scan" in fields),
        "footprints": 4 * n * min((2 * env.cover_r + 1) ** 2, cells),
        "seen_by": 1.25 * n * cells * ("seen_by" in fields),  # packed, and unpacked in `info`
        "beliefs": delay * n * cells / 4,
        "observations": 4 * n * planes * cells,
        **{name: size * n * n for name, size in PAIR_BYTES.items() if name in fields},
    }
    spare = "pass keep=(), " if env.keep and env.radio is None else ""
    fix = f"{spare}use fewer agents or cells, or leave out the part that needs it"
    memory.check_fits("this environment", sizes, fix)
