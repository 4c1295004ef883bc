"""A model as files that stock CmdStan can run."""

import json
from pathlib import Path
from typing import Any

from irtformula.files import refuse_to_overwrite, write_file
from irtformula.ir.model import ModelIR
from irtformula.passes.plan import Plan
from irtformula.runner.stan_files import to_json
from irtformula.stan.program import write_program


def export(directory: Path, plans: dict[str, Plan], overwrite: bool) -> list[Path]:
    contents: dict[str, bytes] = {}
    for name, plan in plans.items():
        program = write_program(plan)
        contents |= {
            f"{name}.stan": program.code.encode(),
            f"{name}.data.json": to_json(program.data),
        }
    model = next(iter(plans.values())).model
    labels = {
        "categories": model.categories,
        "levels": {x.name: x.labels for x in model.factors.values()},
    }
    maps: dict[str, Any] = {"labels": labels, "parameters": _parameter_map(model)}
    contents |= {
        f"{name}.json": json.dumps(each, indent=1, ensure_ascii=False).encode()
        for name, each in maps.items()
    }
    paths = {directory / name: content for name, content in contents.items()}
    if not overwrite:
        changed = (path for path in paths if path.is_file() and path.read_bytes() != paths[path])
        refuse_to_overwrite(changed, "overwrite")
    for path, content in paths.items():
        write_file(path, content)
    return list(paths)


def _parameter_map(model: ModelIR) -> dict[str, str]:
    """From brms's name to the element of the Stan variable."""
    mapping = {}
    for vector in model.reported():
        shape = model.shape(vector)
        for position, name in enumerate(model.names(vector)):
            index = divmod(position, shape[1]) if len(shape) == 2 else (position,)
            mapping[name] = f"{vector}[{','.join(str(each + 1) for each in index)}]"
    return mapping
