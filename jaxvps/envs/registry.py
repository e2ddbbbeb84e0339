"""`resolve`, the only place that asks what kind of thing a user has given.

Each kind is a function that returns a `Problem`, or None for a source of another kind. They
import their libraries late, since a map needs none of them.
"""

import copy
import dataclasses
import difflib
import functools
import os
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from jaxvps.core.settings import COUNT, SEED, checked
from jaxvps.core.simulator import VectorEnv
from jaxvps.envs import fingerprints, graphs
from jaxvps.envs.builtin import layouts
from jaxvps.envs.files import graph_files, logs
from jaxvps.envs.files.log_columns import Columns as Columns
from jaxvps.envs.files.maps import grid_mdp, parse_map, read_map
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.problem import Problem
from jaxvps.errors import InputError

MOST_STATES, TABULATING_STEPS = 200_000, 5_000_000  # Of a simulator that is tabulated.
MAPS = {"rooms": layouts.ROOMS, "four-rooms": layouts.FOUR_ROOMS, "maze": layouts.MAZE}
# Each is `function(name, argument) -> Problem`, where `argument` follows the name's colon.
BUILT_IN = {
    "visual-corridor": "jaxvps.envs.builtin.pixels:problem",
    "pixels": "jaxvps.envs.builtin.pixels:problem",
    "point-rooms": "jaxvps.envs.builtin.point_rooms:problem",
    "moving-bandit": "jaxvps.envs.builtin.moving_bandit:problem",
    "reacher": "jaxvps.envs.builtin.reacher:problem",
}
_RENAMED = {"taxi": "Taxi-v4", "Taxi-v3": "Taxi-v4"}  # The paper's name is for the same table.


def resolve(
    source: Any,
    columns: Columns | None = None,
    directed: bool = False,
    day_first: bool | None = None,
) -> Problem:
    """The problem that a name, a file, an array, an environment or its factory stands for."""
    is_named = isinstance(source, str) and source.partition(":")[0] in (*MAPS, *BUILT_IN, "taxi")
    if graph := _graph(source, columns, directed):
        return _finite(graph)
    if directed:
        raise InputError(f"directed is for an edge list, and {source} is not one.")
    if not is_named and logs.is_log(source):
        return _log(logs.read_log(source, columns, day_first))
    if columns:
        raise InputError(f"columns are for a log or a graph, and {source} is not one.")
    for kind in KINDS:
        if problem := kind(source):
            return problem
    raise _unknown(source)


def load_mdp(
    source: Any,
    columns: Columns | None = None,
    *,
    directed: bool = False,
    day_first: bool | None = None,
    steps: int = TABULATING_STEPS,
    seed: int = 0,
) -> FiniteMDP:
    """Loads a finite MDP.

    `source` is a built-in name, a map file, a graph, a log or click-stream with discrete states, or
    a Gymnasium environment, factory or id. It may also be an array: next states [S, A],
    probabilities [S, A, S] or an adjacency matrix [S, S]. An environment with no transition table
    is tabulated, in at most `steps` steps from `seed`.

    `columns` names a log's columns, as in `{"state": "s", "next_state": "sp"}`, or a graph's
    weight. An edge list is undirected unless `directed`. `day_first` says how to read 01/02/2024.
    """
    problem = resolve(source, columns, directed, day_first)
    if problem.count and not problem.is_finite:
        return problem.count(checked("steps", steps, int, COUNT), checked("seed", seed, int, SEED))
    return problem.mdp


def make_env(source: Any, num_envs: int, seed: int, **options: Any) -> VectorEnv:
    """`num_envs` copies of an environment, to be stepped from compiled code."""
    return resolve(source).configured(**options).simulate(num_envs, seed)


def _finite(mdp: FiniteMDP, *aliases: str, log: logs.Log | None = None) -> Problem:
    def simulator(num_envs: int, seed: int) -> VectorEnv:
        from jaxvps.envs.adapters.as_gymnax import MDPEnv
        from jaxvps.envs.adapters.from_gymnax import GymnaxVectorEnv

        return GymnaxVectorEnv(MDPEnv(mdp), num_envs)

    def identify() -> str:
        return f"{mdp.fingerprint}-{mdp.max_steps}"

    return Problem(
        mdp.name, identify, lambda: mdp, simulator, log=log, is_table=True, aliases=aliases
    )


def _log(log: logs.Log) -> Problem:
    if log.discrete:
        return _finite(logs.log_mdp(log), log=log)
    return Problem(log.name, lambda: f"Log-{log.fingerprint}", log=log)


def _graph(source: Any, columns: Columns | None, directed: bool) -> FiniteMDP | None:
    if graph_files.is_graph_file(source):
        return graph_files.read_graph(source, columns, directed)
    if hasattr(source, "is_multigraph"):
        return graphs.networkx_mdp(source, graphs.weight_attribute(source, columns))
    return graphs.graph_mdp(source) if sparse.issparse(source) and not columns else None


def _table(source: Any) -> Problem | None:
    if isinstance(source, list) or hasattr(source, "__array__"):
        return _finite(FiniteMDP.from_arrays(np.asarray(source)), type(source).__name__)
    return _finite(source, "FiniteMDP") if isinstance(source, FiniteMDP) else None


def _built_in(source: Any) -> Problem | None:
    if not isinstance(source, str):
        return None
    if source in MAPS:
        return _finite(grid_mdp(parse_map(MAPS[source]), source))
    name, _, argument = source.partition(":")
    if name.startswith("MiniGrid-"):
        from jaxvps.envs import minigrid

        return Problem(source, simulator=functools.partial(minigrid.make, source))
    return pkgutil.resolve_name(BUILT_IN[name])(source, argument) if name in BUILT_IN else None


def _map_file(source: Any) -> Problem | None:
    if isinstance(source, str) and source != "taxi":
        is_spelled_so = Path(source).suffix.lower() in (".map", ".mdp", ".txt")
        if Path(source).is_file() or (is_spelled_so and ":" not in source):
            source = Path(source)
    if not isinstance(source, os.PathLike):
        return None
    return _finite(grid_mdp(read_map(source), Path(source).name))


def _gymnax_env(source: Any) -> Problem | None:
    """An environment, or one with its parameters, as `gymnax.make` returns them."""
    env, params = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
    if isinstance(env, type) or not hasattr(env, "step_env"):
        return None
    from jaxvps.envs.adapters.as_gymnax import MDPEnv
    from jaxvps.envs.adapters.from_gymnax import GymnaxVectorEnv

    return Problem(
        str(getattr(env, "name", type(env).__name__)),
        lambda: fingerprints.of_objects(env, params or env.default_params),
        (lambda: env.mdp) if type(env) is MDPEnv else None,
        lambda num_envs, seed: GymnaxVectorEnv(env, num_envs, params),
        aliases=(type(env).__name__,),
    )


def _gymnasium_env(source: Any) -> Problem | None:
    if isinstance(source, type) or not hasattr(source, "unwrapped"):
        return None

    def copied() -> Any:
        try:
            env = copy.deepcopy(source)
        except Exception as error:  # Whatever an attribute's own copying raises.
            raise InputError(
                f"{source} cannot be copied ({error}). Pass a function that makes it."
            ) from error
        env.reset(seed=0)  # Or the fingerprint would depend on where the user left it.
        return env

    return _gymnasium(source, copied)


def _factory(source: Any) -> Problem | None:
    if not callable(source):
        return None
    env = source()
    if not hasattr(env, "unwrapped") or hasattr(env, "step_env"):
        return resolve(env)
    if env.unwrapped is source().unwrapped:  # Copies that shared one state would be nonsense.
        return _gymnasium_env(env)
    return _gymnasium(env, source, "", getattr(source, "__name__", "own environment"))


def _gymnasium(env: Any, make: Callable[[], Any], name: str = "", *aliases: str) -> Problem:
    from jaxvps.envs.adapters import tables, tabulation
    from jaxvps.envs.adapters.from_gymnasium import GymnasiumVectorEnv

    if hasattr(env, "single_action_space"):
        raise InputError(
            f"{env} is a vector environment. Pass one copy, or a function that makes it."
        )
    is_numbered = type(env.observation_space).__name__ == "Discrete"
    name = name or (env.spec.id if env.spec else type(env.unwrapped).__name__)
    return Problem(
        name,
        lambda: fingerprints.of_gymnasium(make),
        (lambda: tables.gymnasium_mdp(env)) if is_numbered and tables.has_table(env) else None,
        functools.partial(GymnasiumVectorEnv, make),
        aliases=(str(env), *aliases),
        count=functools.partial(tabulation.tabulate, make, name, MOST_STATES),
    )


def _game(source: Any) -> Problem | None:
    if not (isinstance(source, str) and re.fullmatch(r"ALE/.*|\w+-v5", source)):
        return None
    import gymnasium

    if not source.startswith("ALE/") and source in gymnasium.registry:
        return None  # MuJoCo's ids end in -v5 too.
    from jaxvps.envs.adapters import atari

    return Problem(
        name := atari.game_id(source),
        simulator=functools.partial(atari.make, name),
        options={"max_episode_steps": 27_000},
        is_game=True,
        addresses=atari.ADDRESSES.get(name),
        aliases=(source,),
    )


def _registered(source: Any) -> Problem | None:
    """An id that gymnax and Gymnasium both have means gymnax's, unless it is `gymnasium:ID`."""
    if not isinstance(source, str):
        return None
    import gymnasium

    name = source.removeprefix("gymnasium:")
    spec = gymnasium.registry.get(name := _RENAMED.get(name, name))
    is_toy = spec and "gymnasium.envs.toy_text" in str(spec.entry_point)
    if not (is_toy or ":" in source):
        import gymnax

        if source in gymnax.registered_envs:
            return dataclasses.replace(resolve(gymnax.make(source)), name=source, identify=str)
    if not (spec or ":" in source):  # Gymnasium imports the module in MODULE:ID.
        return None
    try:
        env = gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name}: {error}") from error
    problem = _gymnasium(env, functools.partial(gymnasium.make, name), source)
    if is_toy and problem.is_finite and ":" not in source:  # Its table steps far faster.
        label = "taxi" if source == "taxi" else name
        return _finite(dataclasses.replace(problem.mdp, name=label), source)
    return problem


KINDS: tuple[Callable[[Any], Problem | None], ...] = (
    lambda source: source if isinstance(source, Problem) else None,
    _table,
    _built_in,
    _map_file,
    _gymnax_env,
    _gymnasium_env,
    _factory,
    _game,
    _registered,
)


def _unknown(source: Any) -> InputError:
    import gymnasium
    import gymnax

    known = [*MAPS, "taxi", *BUILT_IN]
    ids = [*known, *gymnax.registered_envs, *gymnasium.registry]
    nearest = difflib.get_close_matches(str(source), ids)
    return InputError(
        f"unknown environment {source!r}."
        + (f" Did you mean {nearest[0]!r}?" if nearest else "")
        + f" Give one of {', '.join(known)}; a map, graph or log file; or a gymnax, Gymnasium,"
        " MiniGrid or Atari id."
    )
