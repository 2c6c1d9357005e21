"""Compile the sampler's units, or load them, and join them to a model's arrays."""

from typing import Any

import numpy as np
from numba import types

from skbayes.model.data import Model
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.hamiltonian import density, effects, learnt, nuts, rows
from skbayes.samplers.hamiltonian.program import BLOCK, TERM, Program, Scratch

_VECTOR, _PAIR = np.zeros(0), types.UniTuple(types.float64, 2)


def link(model: Model, arrays: tuple[Any, ...], scratch: Scratch) -> tuple[Any, Program]:
    """Return the density and its program. `arrays` are the first five fields of the program."""
    observed, priors, coordinates, shrunk, pool = arrays
    family, data = model.spec.family, model.data
    own = family.own_loop(data.trials, data.weights)
    own = own or rows.family_loop(family, tuple(model.spec.modelled))
    loop = compile_unit(
        own, types.float64, *[_VECTOR] * 3, scratch.etas, scratch.constants, _VECTOR
    )
    summed = (loop, observed, pool, coordinates.terms, _VECTOR, scratch)
    term = (np.zeros(1, TERM)[0], _VECTOR, pool, priors.pairs, 0, *[_VECTOR] * 3, 0.0, scratch)
    block = (np.zeros(1, BLOCK)[0], _VECTOR, 0.0, 0.0, *[_VECTOR] * 3, scratch.vectors, True)
    program = Program(
        *(observed, priors, coordinates, shrunk, pool),
        loop,
        compile_unit(rows.log_likelihood, types.float64, *summed),
        compile_unit(effects.forward, types.float64, *term),
        compile_unit(effects.backward, _PAIR, *term),
        compile_unit(learnt.transform_learnt, _PAIR, *block),
    )
    return compile_unit(
        density.log_density, types.float64, program, *[_VECTOR] * 3, scratch
    ), program


def entry_point(*examples: Any) -> Any:
    """Return `nuts.run_chain`, compiled."""
    return compile_unit(nuts.run_chain, types.none, *examples, entry=True)
