"""Options over observations, as tables over landmarks. The nearest landmark stands for a state."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxvps.core import forks
from jaxvps.files import PathLike, load_arrays
from jaxvps.networks.embedding import Embedding
from jaxvps.options.base import Options, Place
from jaxvps.options.deep import on_observation
from jaxvps.options.domain import Domain
from jaxvps.options.rule import OptionStep

_REACH = 1.5  # Landmarks are 1 apart. Farther than this from all, no option is offered or goes on.
_BLOCK = 512


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LandmarkOptions(Options):
    """K options on the first `size` of L landmarks."""

    FILE_NAME = "option-landmarks.npz"

    embedding: Embedding
    points: Any  # [L, D]
    size: Any
    tables: OptionStep  # [L, K]
    potentials: Any  # [L, K]
    num_actions: int = dataclasses.field(metadata={"static": True})
    domain: Domain | None = dataclasses.field(default=None, metadata={"static": True})

    def __len__(self) -> int:
        return self.tables.action.shape[1]

    def at(self, observation: Any) -> OptionStep:
        """Each option's action, termination and initiation for one observation. Jittable."""
        return on_observation(_at, self, observation)

    def nearest(self, point: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The landmark nearest to an embedded observation [D], and whether it is within reach."""
        block = min(_BLOCK, len(self.points))

        # By blocks, the cost follows the landmarks in use, and more of them compile nothing.
        def search(number: jax.Array, best: Any) -> Any:
            start = jnp.minimum(number * block, len(self.points) - block)
            points = jax.lax.dynamic_slice_in_dim(self.points, start, block)
            is_used = start + jnp.arange(block) < self.size
            squares = jnp.where(is_used, jnp.sum((points - point) ** 2, axis=1), jnp.inf)
            index = jnp.where(squares.min() < best[1], start + squares.argmin(), best[0])
            return index, jnp.minimum(squares.min(), best[1])

        nowhere = jnp.int32(0), jnp.float32(jnp.inf)
        index, square = jax.lax.fori_loop(0, -(-self.size // block), search, nowhere)
        return index, square < _REACH**2

    def at_landmark(self, index: jax.Array, is_near: jax.Array) -> OptionStep:
        action, termination, initiation = (table[index] for table in self.tables)
        return OptionStep(action, jnp.where(is_near, termination, 1), initiation & is_near)

    def fitted_to(self, place: Place) -> LandmarkOptions:
        own = self.domain or Domain(np.arange(self.num_actions), shape=self.embedding.centre.shape)
        own.positions_in(Domain.of(place))
        return self

    def summary(self) -> str:
        return (
            f"{len(self)} options on {int(self.size):,} landmarks, for observations of shape "
            f"{list(self.embedding.centre.shape)}."
        )

    def potential_at(self, observation: Any) -> Any:
        return on_observation(_potential_at, self, observation)

    def as_arrays(self) -> dict[str, Any]:
        parts = {"embedding": self.embedding._asdict(), "tables": self.tables._asdict()}
        return vars(self) | parts | {"domain": self.domain.arrays() if self.domain else {}}

    @classmethod
    def load(cls, folder: PathLike) -> LandmarkOptions:
        stored = load_arrays(Path(folder) / cls.FILE_NAME)
        domain = Domain.from_arrays(stored["domain"]) if "domain" in stored else None
        embedding, tables = Embedding(**stored["embedding"]), OptionStep(**stored["tables"])
        size, num_actions = stored["size"], int(stored["num_actions"])
        options = cls(
            embedding, stored["points"], size, tables, stored["potentials"], num_actions, domain
        )
        return options if forks.has_broken_jax() else jax.device_put(options)


@jax.jit
def _at(options: LandmarkOptions, observation: Any) -> OptionStep:
    return options.at_landmark(*_nearest(options, observation))


def _potential_at(options: LandmarkOptions, observation: Any) -> jax.Array:
    return options.potentials[_nearest(options, observation)[0]]


def _nearest(options: LandmarkOptions, observation: Any) -> tuple[jax.Array, jax.Array]:
    (point,) = options.embedding.embed(jax.tree.map(lambda part: part[None], observation))
    return options.nearest(point)
