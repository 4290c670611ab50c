"""gCastle's actor, mended so that it learns quickly and its memory stays flat."""

import math
from typing import Any

import torch

from .rewards import Reward

MASKED_LOGIT = -1e8  # what the host gives the diagonal
PAIR_RATE, DEPTH_RATE = 30, 5  # the learning rates of our two additions, relative to the network's
ORDER_SHARPNESS = 25  # so high that an edge against the drawn order is rare, yet the depths get a gradient
NETWORK_GAIN = 0.2  # an untrained network's output would fix directions at random


def mended_actor(host_actor: Any, reward: Reward, with_network: bool) -> type:
    """Subclass the host's actor to draw the reward's active bits, from biases and depths that it learns."""
    active = reward.active
    # Even a sure policy gets about one bit per graph wrong, and so keeps exploring.
    limit = math.log(active.sum() + 3)

    class Actor(host_actor):
        lr1_scheduler: Any
        avg_baseline: Any

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            # The host has rows as children.
            self.active = torch.as_tensor(active.T.copy(), device=self.device)
            first_logit = math.log(reward.first_share / (1 - reward.first_share))
            self.pair_biases = torch.full(active.shape, first_logit, device=self.device, requires_grad=True)
            self.depths = torch.zeros(len(active), device=self.device, requires_grad=True)
            self.opt1.param_groups[0]["params"] += _unlisted_weights(self.encoder, self.decoder)
            self.opt1.add_param_group({"params": [self.pair_biases], "lr": PAIR_RATE * self.lr1_start})
            self.opt1.add_param_group({"params": [self.depths], "lr": DEPTH_RATE * self.lr1_start})
            self.lr1_scheduler = torch.optim.lr_scheduler.ExponentialLR(self.opt1, self.lr1_scheduler.gamma)
            if with_network:
                self.decoder.register_forward_hook(self._redraw)
            else:
                no_output = self.depths.new_zeros(self.batch_size, *active.shape)
                self.encoder.forward = lambda _: None
                self.decoder.forward = lambda _: self._draw(no_output)

        def _redraw(self, _decoder: Any, _input: Any, output: tuple) -> tuple:
            """Replace the decoder's output, which is (samples, logits, entropies), by our own draws."""
            return self._draw(torch.stack(output[1], dim=1))

        def _draw(self, from_network: torch.Tensor) -> tuple:
            """Draw bits whose logits are the biases plus `from_network` (graphs, children, parents).

            The logits are bounded by `limit`, and `_order_logits` are added where the bits are edges.
            Returns the samples, logits and entropies, each as one tensor (graphs, parents) for each child.
            """
            logits = NETWORK_GAIN * from_network + self.pair_biases
            logits = limit * torch.tanh(logits / limit)
            if reward.bits_are_edges:
                logits = logits + self._order_logits(len(logits))
            logits = torch.where(self.active, logits, MASKED_LOGIT).transpose(0, 1)
            bits = torch.distributions.Bernoulli(logits=logits, validate_args=False)
            return bits.sample().unbind(), logits.unbind(), bits.entropy().unbind()

        def _order_logits(self, graphs: int) -> torch.Tensor:
            """``log sigmoid(ORDER_SHARPNESS (d_child - d_parent))``, of shape (graphs, children, parents).

            Each graph draws its d as the learnt depths plus N(0, 1), so edges against that order are damped.
            Independent bits turn an edge round only by two flips at once, and so stay in local optima.
            """
            depths = self.depths + torch.randn(graphs, len(active), device=self.device)
            return torch.nn.functional.logsigmoid(ORDER_SHARPNESS * (depths[:, :, None] - depths[:, None]))

        def build_critic(self) -> None:
            # The host builds a new random critic in every epoch. Ranks are centred and need no baseline.
            self.critic.predictions = torch.zeros(self.batch_size, device=self.device, requires_grad=True)
            self.avg_baseline = torch.zeros_like(self.avg_baseline)

        def build_reward(self, reward_: Any) -> None:
            # Ranks: what decides between good graphs is tiny beside the gaps between bad ones.
            centred_ranks = (reward_[:, None] - reward_).sign().mean(dim=1)
            super().build_reward(centred_ranks)
            # The host's loop keeps these for every epoch, and with them the whole computation graph.
            self.log_softmax = self.graph_batch = None

    return Actor


def _unlisted_weights(*networks: Any) -> list[Any]:
    """The host keeps its layers in plain lists, where its optimiser does not find them."""
    lists = [value for network in networks for value in vars(network).values() if isinstance(value, list)]
    layers = [layer for layers in lists for layer in layers if isinstance(layer, torch.nn.Module)]
    return [weight for layer in layers for weight in layer.parameters()]
