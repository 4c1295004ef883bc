"""Starting values that the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from irtformula.errors import SamplingError, suggestion
from irtformula.fitting.settings import Settings
from irtformula.passes.bend_scales import to_raw
from irtformula.passes.plan import Plan
from irtformula.stan.program import Program
from irtformula.stan.vectors import raw_name


def check_inits(settings: Settings, plan: Plan, program: Program) -> None:
    known = [*program.sampled, *plan.knees, *program.parts]
    for inits in map(settings.inits_of, range(settings.chains)):
        for name in inits if isinstance(inits, Mapping) else ():
            if name not in known:
                raise SamplingError(
                    f"inits names '{name}', which is not in the parameters block of stan_code. "
                    + suggestion(name, known)
                )
        in_raw_terms(plan, split_into_parts(plan, program, inits))


def split_into_parts(plan: Plan, program: Program, inits: Any) -> Any:
    """Replace each vector that the plain program samples in parts by the values of those parts."""
    if not isinstance(inits, Mapping):
        return inits
    split = {name: value for name, value in inits.items() if name not in program.parts}
    for name in program.parts.keys() & inits.keys():
        values, (size,) = np.ravel(inits[name]), plan.model.shape(name)
        if values.dtype.kind not in "iuf" or len(values) != size:
            raise SamplingError(f"inits must give {name} {size} numbers.")
        for part, indices in program.parts[name].items():
            if part in inits:
                raise SamplingError(f"inits gives both {name} and its part {part}. Remove one.")
            split[part] = values[indices].squeeze().tolist()
    return split


def in_raw_terms(plan: Plan, inits: Any) -> Any:
    """An sd is given as it is, whatever scale it is sampled on."""
    if not isinstance(inits, Mapping):
        return inits
    raw = {name: value for name, value in inits.items() if name not in plan.knees}
    for name in plan.knees.keys() & inits.keys():
        sds, free = np.ravel(inits[name]), ~plan.model.is_constant(name)
        if sds.dtype.kind not in "iuf" or len(sds) != len(free) or not (sds[free] > 0).all():
            raise SamplingError(f"inits must give {name} {len(free)} positive numbers.")
        raw[raw_name(name)] = to_raw(sds[free], plan.knees[name])
    return raw
