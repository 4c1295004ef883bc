"""`irtformula demo`."""

import irtformula as irt
from irtformula.cli.commands import Exit, say
from irtformula.cli.options import Engine, Quiet, Seed

FORMULA = """\
response ~ beta + exp(logalpha) * theta
theta ~ 0 + (1 | person)
beta ~ 1 + (1 |i| item)
logalpha ~ 1 + (1 |i| item)
"""


def demo(seed: Seed = 1, engine: Engine = "auto", quiet: Quiet = False) -> Exit:
    """Fit a 2PL model to the LSAT data that come with irtformula."""
    if not quiet:
        say("A 2PL model of 1,000 examinees on five items of the Law School Admission Test.")
    fit = irt.fit(FORMULA, irt.datasets.lsat(), seed=seed, engine=engine, progress=not quiet)
    print(fit)
    print("\nItems, for P = inv_logit(a (theta - b)), with 95% intervals:")
    columns = [f"{name}{end}" for name in "ab" for end in ("", "_lower", "_upper")]
    print(irt.items(fit)[columns].rename_axis(None).to_string(float_format="{:.2f}".format))
    return Exit.DONE if fit.converged else Exit.NOT_CONVERGED
