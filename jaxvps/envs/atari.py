"""Atari 2600 games through envpool, as single 84x84 grey frames."""

from typing import Any

from jaxvps.envs.envpool_adapter import EnvpoolVectorEnv, import_envpool


def make(name: str, num_envs: int, seed: int, **config: Any) -> EnvpoolVectorEnv:
    """The game `Venture-v5` or `ALE/Venture-v5`, with its RAM in each step's `info`."""
    task = name.removeprefix("ALE/")
    import_envpool(f"the Atari game {name}")
    return EnvpoolVectorEnv(task, num_envs, seed, ("ram",), stack_num=1, **config)
