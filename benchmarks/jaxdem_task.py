"""swarmRoller on JaxDEM's engine and LiDAR, from the same starts and under the same torques.

It scans once per action and keeps the last potential, and it uses swarmsim's arithmetic for the
reward and the filter, so that only the engines and the scans differ.
"""

from functools import partial

import jax
import jax.numpy as jnp
import jaxdem
from jaxdem.rl.environments.multi_roller import frictional_wall_force
from jaxdem.utils import cross_lidar_2d, lidar_2d

from swarmsim import LidarCoverage, StepCtx
from swarmsim.cli.bench.interfaces import Job, carry_on
from swarmsim.cli.bench.scenarios import SCENARIOS
from swarmsim.sensors.lidar import read_scan

COLLIDERS = {"naive": None, "CellList": {}, "NeighborList": {"cutoff": 2.0, "max_neighbors": 12}}


def engine(world, dt, collider):
    body, (low, high) = world.body, world.bounds
    state = jaxdem.State.create(pos=body.center, rad=body.radius, mass=body.mass)
    material = jaxdem.Material.create("elastic", density=1.0, young=2e5, poisson=0.3)
    options = COLLIDERS[collider]
    system = jaxdem.System.create(
        state.shape,
        dt=dt,
        force_model_type="spring",
        mat_table=jaxdem.MaterialTable.from_materials([material]),
        collider_type=collider,
        collider_kw=None if options is None else options | {"state": state},
        domain_type="reflectsphere",
        domain_kw={"anchor": jnp.append(low, -1), "box_size": jnp.append(high - low, 30)},
        force_manager_kw={"gravity": [0, 0, -1.0], "force_functions": (frictional_wall_force,)},
    )
    return state, system


def act(env, carry, request):
    physics, reach, rays = env.dynamics.physics, env.lidar.range, env.lidar.rays
    (state, system), world, before = carry

    def frame(carry, _):
        state, system, torque = carry
        torque += physics.smoothing * (request - torque)
        forces = system.force_manager
        system = forces.add_force(state, system, -physics.drag * state.vel)
        system = forces.add_torque(state, system, torque - physics.drag * state.ang_vel)
        return (*system.step(state, system), torque), None

    (state, system, torque), _ = jax.lax.scan(frame, (state, system, world.body.drive), length=50)
    _, _, nearness, who, _ = lidar_2d(state, system, float(reach), rays, sense_edges=True)
    goals = cross_lidar_2d(state.pos, world.objectives, system, float(reach), rays)[0]
    to_goals, to_any = ((reach - proximity.T) ** 2 for proximity in (goals, nearness))
    to_peers = jnp.where(who.T >= 0, to_any, jnp.inf)
    scan = read_scan(to_goals, to_peers, to_any, state.rad, jnp.asarray(reach))

    body = world.body.replace(velocity=state.vel, spin=state.ang_vel, drive=torque)
    world, after = world.replace(body=body), LidarCoverage().potential(scan)
    obs = env.obs.agent_obs(world, StepCtx(scan=scan))
    return ((state, system), world, after), (obs, after - before)


def loop(agents, envs, collider):
    """One environment's loop, a batch of starts and of actions, and the loop's length."""
    job = Job(SCENARIOS["roller"](agents, None), envs, crowded=False)
    worlds, dt = job.worlds(), float(job.env.dynamics.physics.dt)
    each = [jax.tree.map(lambda leaf, i=i: leaf[i], worlds) for i in range(envs)]
    engines = [engine(world, dt, collider) for world in each]
    start = jax.tree.map(lambda *x: jnp.stack(x), *engines), worlds, jnp.zeros((envs, agents))
    actions = job.actions()[:, : 10 if agents <= 64 else 2]
    return partial(jax.lax.scan, partial(act, job.env)), start, actions, actions.shape[1]


def prepare(agents, envs, collider="naive"):
    """A call to time, under plain `vmap`."""
    run, start, actions, length = loop(agents, envs, collider)
    return carry_on(jax.jit(jax.vmap(run)), start, actions, envs * length)
