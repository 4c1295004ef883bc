"""Five further models, of other kinds than the ten cases."""

from pathlib import Path

import pandas as pd

OTHER_NAMES = ("probit_2pl", "rating_scale", "latent_regression", "three_traits", "sparse_1pl")

_SD = {"prior": "normal(0, 2)", "class": "sd"}
_B = {"prior": "normal(0, 2)", "class": "b"}


def _slope_priors(traits: list[str]) -> list[dict[str, str]]:
    return [
        _B | {"nlpar": "beta"},
        _SD | {"nlpar": "beta"},
        {"prior": "normal(0, 1)", "class": "b", "nlpar": "logalpha"},
        {"prior": "normal(0, 0.5)", "class": "sd", "nlpar": "logalpha"},
        *({"prior": "constant(1)", "class": "sd", "group": "person", "nlpar": x} for x in traits),
    ]


def _long(path: Path, persons: int, others: list[str]) -> pd.DataFrame:
    wide = pd.read_csv(path).sample(persons, random_state=1)
    long = wide.melt(["person", *others], var_name="item", value_name="y").dropna(subset="y")
    return long.astype({"y": int})


def other_case(name: str, data: Path) -> dict:
    """The fields of a `Case`. `data` is the folder of data sets."""
    slopes = ["beta ~ 1 + (1 | item)", "logalpha ~ 1 + (1 | item)"]
    two_pl = ["y ~ beta + exp(logalpha) * theta", *slopes]
    family, link = "bernoulli", "logit"
    if name == "probit_2pl":
        formula, link = [*two_pl, "theta ~ 0 + (1 | person)"], "probit"
        table, priors = _long(data / "ecpe.csv", 120, []), _slope_priors(["theta"])
    elif name == "rating_scale":
        formula, family, priors = ["y ~ 1 + (1 | item) + (1 | person)"], "acat", [_SD]
        table = _long(data / "rse_961.csv", 150, ["gender", "age", "country"]).eval("y = y + 1")
    elif name == "latent_regression":
        formula = [*two_pl, "theta ~ 0 + female + hisei + migra + (1 | school) + (1 | person)"]
        table = _long(data / "pisa09_read.csv", 250, ["school", "female", "hisei", "migra"])
        theta = {"nlpar": "theta"}
        priors = [*_slope_priors(["theta"]), _B | theta, _SD | theta | {"group": "school"}]
    elif name == "three_traits":
        traits = ["theta1", "theta2", "theta3"]
        loaded = "Trait1 * theta1 + Trait2 * theta2 + Trait3 * theta3"
        formula = [f"y ~ beta + exp(logalpha) * ({loaded})", *slopes]
        formula += [f"{trait} ~ 0 + (1 |p| person)" for trait in traits]
        table = _long(data / "ecpe.csv", 120, []).merge(pd.read_csv(data / "ecpe_qmatrix.csv"))
        priors = _slope_priors(traits)
    else:
        formula, priors = ["y ~ 1 + (1 | skill) + (1 | item) + (1 | person)"], [_SD]
        table = pd.read_csv(data / "assistments09.csv.gz").rename(columns={"correct": "y"})
        table = table[
            table["item"].isin(table["item"].drop_duplicates().sample(250, random_state=1))
        ]
    return {"formula": formula, "family": family, "link": link, "priors": priors, "data": table}
