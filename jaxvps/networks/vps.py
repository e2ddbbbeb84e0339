"""The networks of deep VPS: every reward's or option's outputs come from one pass."""

import flax.linen as nn
import jax

from jaxvps.networks.encoders import ENCODERS

# Values of unit rewards are tens of times larger than a new network's outputs.
VALUE_SCALE = 10.0


class Head(nn.Module):
    """Gives [..., num_actions, outputs], as a part that all actions share and each one's own."""

    num_actions: int
    outputs: int

    @nn.compact
    def __call__(self, encoding: jax.Array) -> jax.Array:
        hidden = nn.relu(nn.Dense(128)(encoding))
        rows = self.num_actions + (self.num_actions > 1)
        flat = nn.Dense(rows * self.outputs, kernel_init=nn.initializers.normal(1e-3))(hidden)
        parts = flat.reshape(*flat.shape[:-1], rows, self.outputs)
        if self.num_actions == 1:
            return parts
        shared, own = parts[..., :1, :], parts[..., 1:, :]
        return shared + (own - own.mean(axis=-2, keepdims=True)) / self.num_actions**0.5


class VPSNetwork(nn.Module):
    """Gives values and the logarithm of VPS, each [..., num_actions, num_rewards] (section 3.4).

    A state's value and VPS are the means over actions. With one action these are the paper's heads.
    """

    encoder: str
    num_actions: int
    num_rewards: int
    stop_gradient: bool = False

    @nn.compact
    def __call__(self, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        encoding = ENCODERS[self.encoder](name="encoder")(inputs)
        value = VALUE_SCALE * Head(self.num_actions, self.num_rewards, name="value")(encoding)
        if self.stop_gradient:
            encoding = jax.lax.stop_gradient(encoding)
        return value, Head(self.num_actions, self.num_rewards, name="vps")(encoding)


class OptionNetwork(nn.Module):
    """Gives the action values [..., num_actions, num_options] of all option DQNs."""

    encoder: str
    num_actions: int
    num_options: int

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        encoding = ENCODERS[self.encoder](name="encoder")(inputs)
        return Head(self.num_actions, self.num_options, name="action_value")(encoding)
