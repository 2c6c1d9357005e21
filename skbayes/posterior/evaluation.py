"""Walk over many rows in chunks and blocks, so that no draws-by-rows array is built unasked."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.design.design import Rows
from skbayes.model.families import Parameters
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.posterior import Posterior
from skbayes.support.limits import check_size
from skbayes.support.messages import check_count
from skbayes.support.parallel import map_threads
from skbayes.support.seeds import Stream, draw_seed, generator
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index

CHUNK_ROWS = 512

PerDraw = Callable[[Parameters, Array], Array]
"""Computes values of shape (n_rows, n_draws) from parameters and the positions of their rows."""


@dataclass
class Evaluator:
    """A posterior and the encoded rows to evaluate it on.

    The methods that hand out `Parameters` give new groups a drawn effect.
    """

    posterior: Posterior
    rows: Rows
    n_jobs: int | None

    def chunk(self, rows: Index) -> Chunk:
        """Build the matrices of some rows."""
        return Chunk(self.posterior, self.rows.take(rows))

    def blocks(self) -> Iterator[tuple[Array, Parameters]]:
        """Yield each block's rows and parameters in turn."""
        for span in blocks(len(self.rows), CHUNK_ROWS):
            yield from _blocks_of(self.chunk(span), span)

    def map_chunks(
        self, function: Callable[[Chunk, slice], Array], size: float = CHUNK_ROWS
    ) -> Array:
        """Stack ``function(chunk, its rows)`` over all chunks, computed on threads."""
        with np.errstate(all="ignore"):  # Far tails overflow to their correct limits.
            spans = blocks(len(self.rows), size)
            parts = map_threads(lambda span: function(self.chunk(span), span), spans, self.n_jobs)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def reduce_draws(self, function: PerDraw) -> Array:
        """Stack ``function(parameters, rows)`` over all blocks."""

        def on_chunk(chunk: Chunk, span: slice) -> Array:
            return np.concatenate([function(p, rows) for rows, p in _blocks_of(chunk, span)])

        return self.map_chunks(on_chunk)

    def all_draws(
        self,
        function: PerDraw,
        n_draws: int | None = None,
        random_state: Any = None,
        dtype: Any = float,
        shape: tuple[int, ...] = (),
    ) -> Array:
        """Gather `function` as (n_draws, n_rows, *shape), on a random subset if not all are needed."""
        n_rows, available = len(self.rows), len(self.posterior.draws)
        n_draws = available if n_draws is None else n_draws
        check_count("n_draws", n_draws)
        check_size(
            float(n_rows) * n_draws * math.prod(shape),
            f"{n_draws:,} draws for {n_rows:,} rows",
            "Ask for fewer draws (n_draws) or rows, or use predict_interval, the scores or "
            "predictive(model, X).aggregate, which work in blocks.",
        )
        results = np.empty((n_rows, *shape, n_draws), dtype)
        index: Index = np.arange(n_draws) % available if n_draws > available else slice(None)
        if n_draws < available:
            index = generator(draw_seed(random_state), Stream.SUBSET).permutation(available)[
                :n_draws
            ]

        def store(p: Parameters, rows: Array) -> Array:
            results[rows] = function(p.map(lambda values: values[..., index]), rows)
            return rows[:0]

        self.reduce_draws(store)
        return np.moveaxis(results, -1, 0)


def _blocks_of(chunk: Chunk, span: slice) -> Iterator[tuple[Array, Parameters]]:
    for rows in chunk.blocks():
        yield span.start + rows, chunk.parameters(rows, draw_new=True)
