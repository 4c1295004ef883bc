"""Text to trees and statements."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtformula as irt
from irtformula.lowering.specification import specify
from irtformula.syntax import arguments, nodes
from irtformula.syntax.parser import parse
from irtformula.syntax.statements import read_priors

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1/4", 0.25),
        ("-2^2", -4),
        ("2^-1", 0.5),
        ("2^3^2", 512),
        ("2**3", 8),
        ("8 / 4 / 2", 1),
        ("1 - 2 - 3", -4),
        ("1 + 2 * -3", -5),
        (".5e1 + 1L", 6),
        ("3 \u2212 1 \u2013 1", 1),
    ],
)
def test_arithmetic_binds_as_in_r(text, value):
    assert arguments.number(parse(text)[0]) == value


@pytest.mark.parametrize(
    "text",
    [
        "y ~ a + b; a ~ 1",
        "\n\ny ~ a +  # more\n b\r\na ~ 1;\n",
        "y ~ a\n  + b\na ~ 1,",
        "y ~\n a + b, a ~\n 1",
        "`y` ~ `a` + b\na ~ 1",
    ],
)
def test_line_breaks_comments_and_quotes(text):
    assert list(map(nodes.unparse, parse(text))) == ["y ~ a + b", "a ~ 1"]


@pytest.mark.parametrize(
    "text",
    [
        "bf(y ~ exp(a) * t, a ~ 1, t ~ (1 | p), nl = TRUE, family = bernoulli('probit'))",
        "f <- brms::bf(y ~ exp(a) * t, nl = T, loop = FALSE) +\n lf(a ~ 1, t ~ (1 | p)) +\n"
        'brmsfamily("bernoulli", link = "probit")',
        "bf(formula = y ~ exp(a) * t, a ~ 1, t ~ (1 | p),)\nfamily = bernoulli(link = probit)",
    ],
)
def test_brms_text_may_be_pasted_whole(text):
    def meaning(spec):
        formulas = {name: each.formula.right for name, each in spec.definitions.items()}
        return spec.choice, spec.main.formula.right, spec.main.terms, formulas

    plain = specify("y ~ exp(a) * t; a ~ 1; t ~ (1 | p)", "bernoulli", "probit")
    assert meaning(specify(text, None, None)) == meaning(plain)


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("y ~ 0,5 * age", "decimal point"),
        ("y ~ (1 | item)\n(1 | person)", "end that with an operator"),
        ("y ~ age\n+ prior(normal(0, 1), class = b)", r"prior\(\) on a line of its own"),
    ],
)
def test_a_statement_that_ends_in_the_wrong_place_gets_its_mend(text, mend):
    with pytest.raises(irt.FormulaError, match=mend):
        specify(text, None, None)


def test_family_statement_and_argument_add_up():
    choice = specify("y ~ 1; acat(probit)", "acat(threshold = equidistant)", None).choice
    assert (choice.link, choice.threshold) == ("probit", "equidistant")


def test_priors_read_alike_in_every_spelling():
    expected = [irt.prior("normal(0, 1)", "sd", group="a:b", lb=0), irt.prior("flat", coef=1)]
    for text in (
        "prior(normal(0,1), class = sd, group = a:b, lb = 0) + prior(flat, coef = 1)",
        "p <- c(set_prior('normal(0, 1)', 'sd', '', 'a:b', lb = 0, ub = NA), prior(flat, b, '1'))",
        "\n".join(map(str, expected)),
    ):
        assert read_priors(text) == expected


def formulas():
    names = st.text(min_size=1, max_size=4).map(nodes.quote)
    atoms = names | st.floats(0, 1e300).map(repr) | st.just("'a\\'b'")
    return st.recursive(
        atoms,
        lambda inner: st.one_of(
            st.builds("{} {} {}".format, inner, st.sampled_from([*"+-*/:^|", "||"]), inner),
            st.builds("-({})".format, inner),
            st.builds("f({}, k = {})".format, inner, inner),
        ),
        max_leaves=8,
    )


@SEEDED
@given(formulas())
def test_canonical_text_parses_back_to_the_same_tree(text):
    (tree,) = parse(text)
    assert parse(nodes.unparse(tree)) == (tree,)


@SEEDED
@given(st.text("xy1.e()~|+-*/:^,;=`'\"\\#<\n \u2212\u00a0", max_size=20) | st.text(max_size=20))
def test_any_text_parses_or_gets_a_caret(text):
    try:
        statements = parse(text)
    except irt.FormulaError as error:
        assert str(error).endswith("^")
    else:
        assert all(each.span.text for each in statements)
