"""The default LévyHyper in PyTorch: the sliding encoder and the peer channels, on one block.

It takes the same short cuts as jaxstock. `tests/benchmarks` shows that the same weights give the
same scores, loss and gradients in both.
"""

import math
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional
from torch_levyhyper import LevyHyper, stock_mean

WINDOW, CHUNK = 20, 10


class Rows(NamedTuple):
    features: torch.Tensor  # [stock, row, feature]: 38 days of context, then the scored days
    jumps: torch.Tensor  # [stock, row]
    traded: torch.Tensor  # [stock, row]
    present: torch.Tensor  # [day, stock]
    labels: torch.Tensor  # [day, stock]


def ages(queries, keys, device):
    """Of each key as each query sees it, where the last of both are the same day."""
    days = torch.arange(keys, device=device)
    return days[keys - queries :, None] - days


class Sliding(LevyHyper):
    def __init__(self, features, predefined, mixture, *, fused_attention=True):
        width = channels = 16
        super().__init__(
            features,
            predefined,
            mixture,
            fused_attention=fused_attention,
            width=width,
            heads=2,
            centres=16,
        )
        del self.readout, self.bias
        self.age_bias = nn.Parameter(torch.zeros(self.heads, WINDOW))
        self.theta = nn.Parameter(torch.randn(channels, 2) / 3)
        self.features = nn.Linear(features, channels)
        self.scales = nn.ModuleList(nn.Linear(width, channels) for _ in range(3))
        self.hidden = nn.Linear(2 * channels, channels)
        self.linear, self.output = nn.Linear(2 * channels, 1), nn.Linear(channels, 1)

    def bias_by_age(self, queries, keys):
        age = ages(queries, keys, self.age_bias.device)
        return self.age_bias[:, age.clamp(0, WINDOW - 1)].masked_fill(
            (age < 0) | (age >= WINDOW), -math.inf
        )

    def encode(self, features):
        qkv = features @ self.qkv(self.embed.weight.T) + self.qkv(self.embed.bias)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        q, rows = q[:, :, WINDOW - 1 :], features.shape[1]
        if self.fused_attention:
            heads = functional.scaled_dot_product_attention(
                q, k, v, self.bias_by_age(q.shape[2], rows)[None]
            )
        else:  # in chunks of days, which leaves out most of the masked products
            reach = CHUNK + WINDOW - 1
            k, v = (series.unfold(2, reach, CHUNK) for series in (k, v))
            logits = q.unflatten(2, (-1, CHUNK)) @ k / math.sqrt(q.shape[-1])
            heads = ((logits + self.bias_by_age(CHUNK, reach)[:, None]).softmax(-1) @ v.mT).flatten(
                2, 3
            )
        heads = heads.transpose(1, 2).flatten(2)
        hidden = functional.linear(heads, self.expand.weight @ self.merge.weight, self.expand.bias)
        return self.norm(self.contract(hidden.relu()) + self.embed(features[:, WINDOW - 1 :]))

    def levy(self, states, jumps):
        marks, age, decay = (
            self.marks(jumps),
            ages(states.shape[1], jumps.shape[1], states.device),
            functional.softplus(self.decay),
        )
        memory = (torch.exp(-decay * age.clamp(min=0)) * ((age > 0) & (age < WINDOW))) @ marks
        base, excitation = (
            functional.softplus(self.dynamics(states)[..., 2]),
            functional.softplus(self.excitation),
        )
        intensity = base + excitation * memory[..., 0]
        tomorrow = base + excitation * torch.exp(-decay) * (
            memory[..., 0] + marks[:, WINDOW - 1 :, 0]
        )
        return states * intensity.sigmoid()[..., None] + memory @ self.jump(
            self.mark.weight.T
        ), tomorrow

    def smooth(self, signal, dynamic, gate, present):
        """Θx on [day, stock, channel]. The predefined incidence is shared by all days."""
        mask, fixed = present[..., None].float(), self.predefined
        degree = (1 - gate) ** 2 * fixed.sum(1, keepdim=True) + gate**2 * dynamic.sum(
            -1, keepdim=True
        )
        scale = degree.clamp(min=1e-12).rsqrt() * mask
        x = (scale * signal).mT
        shared = (x @ fixed * (1 - gate) ** 2 / (mask.mT @ fixed).clamp(min=1e-12)) @ fixed.T
        learned = (
            x @ dynamic * gate**2 / dynamic.sum(1, keepdim=True).clamp(min=1e-12)
        ) @ dynamic.mT
        return scale * (shared + learned).mT

    def forward(self, batch: Rows, temperature):
        present, days = batch.present, len(batch.present)
        states = self.encode(batch.features)
        enriched, tomorrow = self.levy(states, batch.jumps)
        age = ages(days, states.shape[1], states.device)
        week, month = (((age >= 0) & (age < span)) / span for span in (5, WINDOW))
        pooled = month @ enriched
        own = self.features(batch.features[:, -days:]) + self.scales[0](enriched[:, -days:])
        own = ((own + week @ self.scales[1](enriched) + self.scales[2](pooled)) / 2).transpose(0, 1)

        summary = torch.cat([month @ states.square() - (month @ states).square(), pooled], -1)
        gate = self.regime(stock_mean(summary.transpose(0, 1), present)).sigmoid()[..., None]
        logits = (
            pooled.transpose(0, 1) @ self.centres(self.query.weight.T) / math.sqrt(pooled.shape[-1])
        )
        if self.training:
            logits = (
                logits - torch.empty_like(logits[0]).exponential_().clamp(min=1e-30).log()
            ) / temperature
        dynamic = logits.softmax(-1) * present[..., None]
        convolved = own * self.theta.sum(1) - 2 * self.theta[:, 1] * self.smooth(
            own, dynamic, gate, present
        )
        both = torch.cat([own, convolved], -1)
        scores = (self.linear(both) + self.output(self.hidden(both).relu()))[..., 0]

        error = scores - batch.labels
        prediction = (0.7 * error.abs() + 0.3 * error**2).mul(present).sum() / present.sum()
        seen = batch.traded[:, WINDOW:] & present.any(0)[:, None]
        jump = (tomorrow[:, :-1] - (batch.jumps[:, WINDOW:] != 0).float()).square().mul(
            seen
        ).sum() / seen.sum()
        entropy = stock_mean(-dynamic * (dynamic + 1e-30).log(), present).sum(-1).mean()
        norm = sum(parameter.square().sum() for parameter in self.parameters())
        return scores, prediction + 0.1 * jump + 1e-4 * norm + 0.01 * entropy
