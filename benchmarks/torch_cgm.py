"""The default CGM in PyTorch: the peer that `speed.py` times.

Like jaxstock, it reads each distinct headline once and keeps the word vectors frozen. The two
graph-LSTMs run as one batched cell. `tests/benchmarks` shows that the same weights give the same
forecasts and loss in both.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Batch(NamedTuple):
    price: torch.Tensor  # [step, day, stock, 6]
    volume: torch.Tensor  # [step, day, stock, 2]
    extras: torch.Tensor  # [day, stock, feature]
    words: torch.Tensor  # [headline, word], of all the days
    lengths: torch.Tensor  # [headline]
    positions: torch.Tensor  # [day, stock, token], in the flattened `words`; -1 is padding
    surprise: torch.Tensor  # [day, stock]
    side: torch.Tensor  # [day, stock]


def make_batch(targets, labels):
    """From jaxstock's `Target` and `Labels` of each day, as NumPy arrays without padded stocks."""
    headlines, places = [], []
    for target in targets:
        rows, starts, positions, _ = target.news
        cells = np.unique(positions[positions >= 0])
        place = np.full((rows.size + 1, 2), -1)
        for own in np.split(cells, np.flatnonzero(starts.ravel()[cells])[1:]):
            place[own] = np.c_[np.full(len(own), len(headlines)), np.arange(len(own))]
            headlines.append(torch.tensor(rows.ravel()[own]).long())
        places.append(place[positions.T])
    words, places = nn.utils.rnn.pad_sequence(headlines, batch_first=True), np.array(places)

    def stacked(arrays):
        return torch.tensor(np.array(arrays))

    return Batch(
        stacked([t.price for t in targets]).float().permute(1, 0, 3, 2).contiguous(),
        stacked([t.volume for t in targets]).float().permute(1, 0, 3, 2).contiguous(),
        stacked([np.r_[t.context, t.counts, t.calendar].T for t in targets]).float(),
        words,
        torch.tensor([len(headline) for headline in headlines]),
        torch.tensor(places @ [words.shape[1], 1]).clamp(min=-1),
        stacked([own.surprise for own in labels]).float(),
        stacked([own.side for own in labels]).long(),
    )


def normalised_adjacency(graph):
    relations, _, stocks = graph.weights.shape
    matrices = np.zeros((relations, stocks, stocks))
    relation, _, stock = np.indices(graph.weights.shape)
    np.add.at(matrices, (relation, graph.neighbours, stock), graph.weights)
    scale = np.maximum(matrices.sum(1), 1e-12) ** -0.5
    return torch.tensor(scale[:, :, None] * matrices * scale[:, None]).float()


class Cgm(nn.Module):
    def __init__(self, sizes, extras, adjacency, vectors, *, packed=False, compiled=False):
        super().__init__()
        self.sizes, self.packed, width = sizes, packed, sizes.width
        self.register_buffer("adjacency", adjacency)
        self.words = nn.Embedding.from_pretrained(torch.tensor(np.array(vectors)).float())
        self.fallback = nn.Parameter(0.1 * torch.randn(width))
        self.own = nn.Parameter(torch.zeros(adjacency.shape[1], width))
        self.price_input, self.volume_input = nn.Linear(6, 5 * width), nn.Linear(2, 5 * width)
        # For each view: W_h, the two W_r and the gates' map of h; then the gates' map of ξ.
        self.state = nn.Parameter(torch.randn(2, width, 8 * width) / math.sqrt(width))
        self.neighbours = nn.Parameter(torch.randn(2, width, 5 * width) / math.sqrt(width))
        self.reader = nn.LSTM(self.words.embedding_dim, width, batch_first=True)
        self.join = nn.Linear(4 * width + extras, sizes.hidden)
        self.node = nn.Linear(sizes.hidden, width)
        self.integration = nn.Linear(width, 5 * width, bias=False)
        self.heads = nn.Linear(width + sizes.hidden, 4)
        self.price_map, self.volume_map = (
            nn.Sequential(
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, sizes.dcca_width),
            )
            for _ in range(2)
        )
        if compiled:  # the headlines' shapes change with the day, so only the cell is compiled
            self.cell = torch.compile(self.cell, dynamic=False)

    def cell(self, drive, output, memory):
        """One step of both views. States are [view, stock, day, width]."""
        _, stocks, days, width = output.shape
        mixed = (output.flatten(1, 2) @ self.state).view(2, stocks, days, -1)
        own, first, second, gates = mixed.split([width, width, width, 5 * width], -1)
        spread = self.adjacency[0::2] @ first.flatten(2) + self.adjacency[1::2] @ second.flatten(2)
        xi = (own + spread.view_as(own)).sigmoid()
        gates = drive + gates + (xi.flatten(1, 2) @ self.neighbours).view_as(gates)
        write, keep, read, update, carry = gates.chunk(5, -1)
        memory = (
            keep.sigmoid() * memory + write.sigmoid() * update.tanh() + carry.sigmoid() * output
        )
        return read.sigmoid() * memory.tanh(), memory

    def views(self, batch, stocks):
        price, volume = batch.price.transpose(1, 2), batch.volume.transpose(1, 2)
        drives = torch.stack([self.price_input(price), self.volume_input(volume)], 1)
        output = stocks.transpose(0, 1).expand(2, -1, -1, -1).contiguous()
        memory = output.clone()
        for drive in drives.unbind():
            output, memory = self.cell(drive, output, memory)
        return output.transpose(1, 2)

    def news(self, batch, stocks):
        vectors = self.words(batch.words)
        if self.packed:
            vectors = nn.utils.rnn.pack_padded_sequence(vectors, batch.lengths, True, False)
        states = self.reader(vectors)[0]
        if self.packed:
            states = nn.utils.rnn.pad_packed_sequence(states, batch_first=True)[0]
        own = functional.embedding(batch.positions.clamp(min=0), states.flatten(0, 1))
        real = batch.positions >= 0
        logits = (own * stocks[:, :, None]).sum(-1) / math.sqrt(stocks.shape[-1])
        attention = logits.masked_fill(~real, -1e30).softmax(-1) * real
        return (attention[..., None] * own).sum(2)

    def forward(self, batch: Batch):
        """Returns the logits and surprise, and the total loss."""
        kept = torch.rand(*batch.side.shape, 1) >= self.sizes.embedding_dropout
        stocks = self.fallback + self.own * kept
        price, volume = self.views(batch, stocks)
        parts = [stocks, self.news(batch, stocks), price, volume, batch.extras]
        hidden = self.join(torch.cat(parts, -1)).relu()
        own, *messages = self.integration(self.node(hidden)).chunk(5, -1)
        state = (own + sum(map(torch.matmul, self.adjacency, messages))).sigmoid()
        outputs = self.heads(torch.cat([state, hidden], -1))

        movement = functional.cross_entropy(outputs[..., :3].flatten(0, 1), batch.side.flatten())
        error = functional.mse_loss(outputs[..., 3], batch.surprise)
        cross = whitened(self.price_map(price)) @ whitened(self.volume_map(volume)).mT
        dcca = -torch.linalg.svdvals(cross).sum(-1).mean()
        return outputs, movement + error + self.sizes.dcca_weight * dcca


def whitened(view):
    centred = (view - view.mean(1, keepdim=True)).mT / math.sqrt(view.shape[1] - 1)
    covariance = centred @ centred.mT
    ridge = 1e-3 + 1e-6 * centred.square().sum((1, 2), keepdim=True)
    factor = torch.linalg.cholesky(covariance + ridge * torch.eye(view.shape[2]))
    return torch.linalg.solve_triangular(factor, centred, upper=False)
