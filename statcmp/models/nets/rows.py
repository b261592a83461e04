"""The coded rows of a stack of folds, served in batches of bounded size."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from statcmp.data.coding import Coding
from statcmp.models.many_levels import SplitCoding, SplitInputs
from statcmp.models.stacked import Inputs, stack_padded

VALUES_CODED_AT_ONCE = 2**18


class Sample(NamedTuple):
    """Some rows of a table, and how one net codes them."""

    coding: Coding
    rows: np.ndarray


class Batch(NamedTuple):
    """Features first. `row_weights` is 1 in real rows and 0 in padding."""

    row_weights: Tensor
    targets: Tensor
    inputs: Inputs


class RowStack:
    """Each net's rows, stored rows first so that a shuffled batch is gathered by copying whole rows."""

    def __init__(
        self,
        samples: Sequence[Sample],
        values: np.ndarray,
        y: np.ndarray,
        n_logits: int,
        dtype: torch.dtype,
        device: torch.device,
        *,
        look_up: bool = False,
    ) -> None:
        """With `look_up`, predictors of many levels are served as `SplitInputs`."""
        codings = SplitCoding.of_stack([sample.coding for sample in samples], look_up=look_up)
        self.counts = [len(sample.rows) for sample in samples]
        self.width = max(coding.plain.width for coding in codings)
        n_looked_up = len(codings[0].looked_up)
        self._columns = (1, n_logits, self.width, n_looked_up)
        self._plain_features = None
        if n_looked_up:
            self._plain_features = stack_padded([c.plain_columns[None] for c in codings], torch.int64, device)
        # Every net ends in a row of zeros, which pads its batches.
        table = torch.zeros((len(samples), max(self.counts) + 1, sum(self._columns)), dtype=dtype)
        classes = np.arange(n_logits) if n_logits > 1 else 1
        for slot, coding, (_, rows) in zip(table.numpy(), codings, samples, strict=True):
            slot[: len(rows), 0] = 1
            slot[: len(rows), 1 : 1 + n_logits] = y[rows, None] == classes
            design = slot[: len(rows), 1 + n_logits : 1 + n_logits + coding.plain.width]
            for block in row_blocks(len(rows), VALUES_CODED_AT_ONCE // max(self.width, 1)):
                design[block] = coding.plain.transform(values[rows[block]])
                if n_looked_up:
                    slot[block, -n_looked_up:] = coding.set_columns(values[rows[block]])
        self._table = table.to(device)

    def in_order(self, most_rows: int) -> Iterator[Batch]:
        for block in row_blocks(max(self.counts), most_rows):
            yield self._batch(self._table[:, block].mT.contiguous())

    def shuffled(self, n_batches: int, n_pieces: int, rngs: Sequence[np.random.Generator]) -> Iterator[Batch]:
        """Deal each net's rows round the batches, by its own generator, and yield each batch in pieces.

        A piece overwrites the one before it.
        """
        n_nets, stride, n_columns = self._table.shape
        n_rows = math.ceil(max(self.counts) / (n_batches * n_pieces))
        order = np.full((n_nets, n_rows * n_pieces * n_batches), stride - 1)
        for net, (count, rng) in enumerate(zip(self.counts, rngs, strict=True)):
            order[net, :count] = rng.permutation(count) + net * stride
        by_piece = order.reshape(-1, n_pieces, n_batches).T.copy().reshape(-1, n_nets * n_rows)
        positions = torch.from_numpy(by_piece).to(self._table.device)
        all_rows, gathered = self._table.flatten(0, 1), self._table.new_empty((n_nets * n_rows, n_columns))
        features_first = gathered.view(n_nets, n_rows, n_columns).mT
        batch = self._batch(features_first)
        for piece_positions in positions:
            torch.index_select(all_rows, 0, piece_positions, out=gathered)
            # Only looked-up features are a copy, not a view.
            yield batch if self._plain_features is None else self._batch(features_first)

    def _batch(self, features_first: Tensor) -> Batch:
        row_weights, targets, inputs, set_features = features_first.split_with_sizes(self._columns, dim=1)
        if self._plain_features is None:
            return Batch(row_weights, targets, inputs)
        return Batch(row_weights, targets, SplitInputs(inputs, self._plain_features, set_features.long()))


def row_blocks(n_rows: int, most_rows: int) -> Iterator[slice]:
    step = max(most_rows, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))
