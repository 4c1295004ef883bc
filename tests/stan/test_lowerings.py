import numpy as np
import pytest
from scipy import sparse

from irtformula.runner.stanli_backend import StanliBackend
from irtformula.stan.lowerings import LOWERINGS
from irtformula.stan.sheet import Sheet


def make_matrices():
    rng = np.random.default_rng(1)
    skewed = np.eye(300) * rng.normal(size=300)
    skewed[7], skewed[9], skewed[11, :40] = rng.normal(size=300), 0, 1
    return {
        "diagonal": np.diag(rng.normal(size=40)),
        "dense": rng.normal(size=(5, 3)),
        "empty": np.zeros((4, 3)),
        "scattered": rng.normal(size=(60, 200)) * (rng.random((60, 200)) < 0.02),
        "skewed": skewed,
    }


@pytest.mark.parametrize("name", make_matrices())
def test_stanlis_sparse_product_is_the_matrix_product(name):
    matrix, data = make_matrices()[name], Sheet(LOWERINGS["stanli"])
    rows, columns = (data.count(*size) for size in zip("RC", matrix.shape, strict=True))
    product = data.times("A", sparse.csr_array(matrix), rows, columns, "x + 1", is_sparse=True)
    declarations = "\n".join(data.format_declarations(headings=False))
    code = f"""data {{ {declarations}
    }} parameters {{ vector[C] x; }}
    model {{ target += 0.5 * dot_self({product}); }}"""
    point = np.random.default_rng(2).normal(size=matrix.shape[1])
    _, gradients = StanliBackend(code, data.values, {}).compute_log_density(point[None])
    np.testing.assert_allclose(gradients[0], matrix.T @ matrix @ (point + 1), atol=1e-10)
    assert name != "skewed" or sum(map(np.size, data.values.values())) < 10 * (matrix != 0).sum()
