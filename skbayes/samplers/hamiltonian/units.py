"""Compile the sampler's units, or load them, and join them to a model's arrays."""

from typing import Any

import numpy as np
from numba import types

from skbayes.model.family import Family
from skbayes.samplers.compiled.jit import compile_unit
from skbayes.samplers.hamiltonian import density, effects, nuts, rows
from skbayes.samplers.hamiltonian.program import TERM, Program, Scratch

_VECTOR, _PAIR = np.zeros(0), types.UniTuple(types.float64, 2)


def link(family: Family, arrays: tuple[Any, ...], scratch: Scratch) -> tuple[Any, Program]:
    """Return the density and its program. `arrays` are the first five fields of the program."""
    data, priors, coordinates, shrunk, pool = arrays
    # The softmax has its own loop, and never calls this one.
    single = data.is_softmax or (family.link == "logit" and (data.observed[1:3] == 1).all())
    own = rows.bernoulli_loop if single else rows.family_loop(family)
    loop = compile_unit(own, _PAIR, *[_VECTOR] * 4, 0.0, _VECTOR)
    term = (np.zeros(1, TERM)[0], _VECTOR, pool, priors.pairs, 0, *[_VECTOR] * 3, 0.0, scratch)
    program = Program(
        *(data, priors, coordinates, shrunk, pool),
        loop,
        compile_unit(
            rows.log_likelihood, _PAIR, loop, data, pool, coordinates.terms, _VECTOR, 0.0, scratch
        ),
        compile_unit(effects.forward, types.float64, *term),
        compile_unit(effects.backward, _PAIR, *term),
    )
    return compile_unit(
        density.log_density, types.float64, program, *[_VECTOR] * 3, scratch
    ), program


def entry_point(*examples: Any) -> Any:
    """Return `nuts.run_chain`, compiled."""
    return compile_unit(nuts.run_chain, types.none, *examples, entry=True)
