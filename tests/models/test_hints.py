import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr.models.screening.hints import Hints
from botorch_mvr.models.screening.kernel import ScreeningKernel
from botorch_mvr.numerics.candidates import Candidates
from botorch_mvr.numerics.covariance import Covariance
from botorch_mvr.numerics.selection import select
from botorch_mvr.space import amino_acids
from botorch_mvr.space.descriptors import COMPONENTS, Descriptors
from tests import oracle, zoo


def distances(table):
    return np.square(table[:, None] - table).sum(-1)


def test_the_kernel_with_hints_is_its_formula_and_selection_on_it_is_exact(small_tiers):
    few, many, mixing = zoo.rand(4, 3, seed=1), zoo.rand(5, 20, seed=2) / 3, zoo.rand(2, 3, seed=3)
    kernel = ScreeningKernel(0, 2, Hints({-3: few, -2: many}, mixing))
    for seed, parameter in enumerate(kernel.parameters()):
        parameter.data += zoo.rand(len(parameter), seed=seed) - 0.5
    codes = (6 * zoo.rand(300, 2, seed=4)).long() - 1  # Some have no row.
    X = torch.cat([zoo.rand(300, 2), codes, torch.arange(300)[:, None]], 1)
    with torch.no_grad():
        value = {name[4:]: each.exp() for name, each in kernel.named_parameters()}
        a = torch.cat([few, 0 * few[:1]])[codes[:, 0]] * value["descriptor_weight"]
        b, c = torch.cat([many, 0 * many[:1]])[codes[:, 1]], X[:, :2] @ mixing
        lengths = *value["descriptor_lengthscale"], value["related_lengthscale"]
        z = torch.cat([part / n for part, n in zip((a, b, c[:, :1]), lengths, strict=True)], 1)
        differ = (X[:, None, 2:] != X[:, 2:]).double()
        steps = torch.cat([value["lengthscale"], value["own_lengthscale"]]) ** -2
        r = (5 * ((z[:, None] - z).square().sum(-1) + differ @ steps)).sqrt()
        K = value["outputscale"] * (1 + r + r**2 / 3) * (-r).exp()
        K += (1 - differ[..., :2]) @ value["effect_variance"] + c * value["related_variance"] @ c.T
        K += value["descriptor_variance"][0] * a @ a.T + value["descriptor_variance"][1] * b @ b.T
        torch.testing.assert_close(oracle.dense(kernel, X), K, atol=1e-10, rtol=0)
        fused = kernel.fused()
        picks = select(Covariance(fused), Candidates.with_noise(X, fused, 0.01), 100, np.ones(300))
    assert picks.tolist() == oracle.greedy(K, 0.01, 100)


@given(st.integers(0, 99), st.sampled_from([1, 5, 40, 400]))
def test_units_order_constants_copies_and_empty_columns_change_no_distance(seed, width):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(12, width))
    table[rng.random(table.shape) < 0.05] = np.nan
    messy = np.hstack(
        [np.exp(3 * table), -table[:, :3], np.ones((12, 2)), np.full((12, 1), np.nan)]
    )
    clean, same = Descriptors.of(table).table, Descriptors.of(rng.permutation(messy, axis=1)).table
    np.testing.assert_allclose(distances(same), distances(clean), atol=1e-9)
    assert np.square(clean).sum(1).mean() == pytest.approx(1)


def test_thousands_of_descriptors_become_a_few():
    assert Descriptors.of(np.random.default_rng(0).random((200, 3000))).table.shape == (
        200,
        COMPONENTS,
    )


def test_each_amino_acid_is_nearest_to_its_known_twin():
    letters = list("ACDEFGHIKLMNPQRSTVWY")
    apart = distances(amino_acids.described(letters, 20).table) + 9 * np.eye(20)
    nearest = dict(zip(letters, np.array(letters)[apart.argmin(1)], strict=True))
    assert [nearest[letter] for letter in "DKV"] == list("ERI")


@pytest.mark.parametrize(
    ("levels", "recognised"),
    [
        (list("ACDEFG*"), True),
        (["Ala", "Gly", "Trp", "Ser", "Lys"], True),
        ([a + "KV" + b for a in "ACDEF" for b in "GHIKL"], True),
        (list("ACGT"), False),
        (list("ABCDEFGH"), False),
        (["THF", "DMF", "DCM", "NMP", "DMA", "ACN"], False),
        ([1, 2, 3, 4, 5], False),
    ],
)
def test_amino_acids_are_told_from_bases_labels_and_solvents(levels, recognised):
    assert amino_acids.look_like_amino_acids(levels) == recognised
