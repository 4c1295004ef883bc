"""Remakes brms_values.json: `python tests/families/make_brms_values.py [RSCRIPT]`.

brms writes each program, stanli evaluates it at three points without compiling, and brms names
the values and gives their log likelihoods and means. The third point differs from the first in
its group effects alone, so the change in `lp__` is free of Jacobians.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import stanli
from brms_cases import CASES, simulated_rows

HERE = Path(__file__).parent
STANDING_STILL = {"warmup": 0, "samples": 1, "max_depth": 1, "step_size": 1e-200}


def outputs_at(model, points):
    fit = model.sample(
        chains=len(points), inits=points, adapt_engaged=False, refresh=0, **STANDING_STILL
    )
    columns = {}
    for name, shape in fit.variables.items():
        values = fit[name].reshape(len(points), *shape)
        # Stan lists elements with the first index changing fastest.
        for index in (backwards[::-1] for backwards in np.ndindex(*shape[::-1])):
            place = f"[{','.join(str(k + 1) for k in index)}]" if index else ""
            columns[name + place] = values[(slice(None), *index)]
    return pd.DataFrame(columns)


def three_draws(stem):
    model = stanli.Model(f"{stem}.stan", json.loads(Path(f"{stem}.data.json").read_text()))
    points = np.random.RandomState(0).uniform(-0.25, 0.25, (3, model.n_unconstrained))
    nudged = outputs_at(model, np.vstack([points[0], points[0] + 0.01 * np.eye(points.shape[1])]))
    effects = nudged.filter(regex="^z_").to_numpy()
    is_effect = (np.abs(effects[1:] - effects[0]) > 0.005).any(axis=1)
    points[2] = np.where(is_effect, points[2], points[0])
    return outputs_at(model, points).assign(lp__=[model.log_prob_grad(x)[0] for x in points])


def rounded(values):
    return re.sub(r"-?\d+\.\d{9,}(e-?\d+)?", lambda x: f"{float(x[0]):.10g}", values)


def main(rscript="Rscript"):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stems = [folder / str(number + 1) for number in range(len(CASES))]
        simulated_rows().to_csv(folder / "rows.csv", index=False)
        (folder / "cases.json").write_text(json.dumps([asdict(x) for x in CASES.values()]))
        subprocess.run([rscript, HERE / "brms_values.R", "programs", folder], check=True)
        for stem in stems:
            three_draws(stem).to_csv(f"{stem}.draws.csv", index=False)
        subprocess.run([rscript, HERE / "brms_values.R", "values", folder], check=True)
        lines = [
            f'"{case}": {rounded(Path(f"{stem}.values.json").read_text().strip())}'
            for case, stem in zip(CASES, stems, strict=True)
        ]
    (HERE / "brms_values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
