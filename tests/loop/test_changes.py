"""Earlier data, exclusions, known noise, failures, corrections and a raised budget."""

import math

import numpy as np
import pytest
import torch

from botorch_mvr import SBPE, Assumptions
from botorch_mvr.loop.certified.round import share_of_risk
from tests import rkhs, zoo
from tests.loop.test_sbpe import POOL, noisy, small, truth

KERNEL = zoo.matern(0.4)
F, STATED = rkhs.function(KERNEL, 2), Assumptions(KERNEL, 2, 0.1)
both_modes = pytest.mark.parametrize(
    ("options", "f"), [({}, truth), ({"assumptions": STATED}, F)], ids=["learned", "proved"]
)


def play(loop, objective):
    batch = loop.ask()
    loop.tell(batch.ids, objective(batch.X))
    return batch


def test_earlier_data_guide_the_first_round_and_use_no_budget():
    loop, outside = small(), zoo.rand(60, 2, seed=5)
    loop.add(torch.cat([POOL[:5], outside]), truth(torch.cat([POOL[:5], outside])))
    assert loop.ledger.rows[:7].tolist() == [0, 1, 2, 3, 4, 400, 401]
    assert truth(loop.ask().X).mean() > 2 * truth(POOL).mean()
    loop.run(noisy())
    assert len(loop.ledger.rows) == 65 + 48
    assert loop.ledger.rows[65:].max() < 400


def test_a_point_outside_the_pool_is_never_recommended():
    loop = small()
    loop.add(torch.tensor([[0.3, 0.7]]).repeat(5, 1), [1.0] * 5)
    assert loop.best().index < 400
    assert loop.run(truth).index < 400
    assert loop.survivors().max() < 400


def test_runs_can_be_added_in_mid_round_and_a_bad_one_changes_nothing():
    loop = small()
    batch = loop.ask()
    with pytest.raises(ValueError, match="2 points but 1 values"):
        loop.add(zoo.rand(2, 2, seed=1), [1.0])
    assert (len(loop.choices), loop.add(POOL[7:8], [0.5]).tolist()) == (400, [16])
    assert torch.equal(loop.ask().ids, batch.ids)
    assert loop.best().index == 7


def test_added_runs_stay_out_of_a_proof_and_the_note_says_so():
    plain, told = small(assumptions=STATED), small(assumptions=STATED)
    told.add(POOL[:3], [100.0] * 3)
    best, other = plain.run(noisy(f=F)), told.run(noisy(f=F))
    assert (best.index, best.regret_bound) == (other.index, other.regret_bound)
    assert "3 runs that were not asked for" in other.note


@both_modes
def test_excluded_candidates_are_gone_and_the_bound_covers_the_rest(options, f):
    loop, objective = small(budget=300, batch_size=60, **options), noisy(f=f)
    play(loop, objective), play(loop, objective)
    gone = torch.cat([f(POOL).topk(80).indices, torch.tensor([loop.best().index])])
    loop.exclude(gone)
    rest = f(POOL).index_fill(0, gone, -math.inf)
    while True:
        best = loop.best()
        assert rest.max() - rest[best.index] <= best.regret_bound
        assert best.index not in gone
        assert rest.argmax() in loop.survivors()
        assert not torch.isin(loop.survivors(), gone).any()
        if loop.done:
            break
        assert not torch.isin(play(loop, objective).index, gone).any()
    assert best.regret_bound < math.inf


def test_unique_ends_when_exclusions_leave_nothing_to_run():
    loop = small(choices=POOL[:48], unique=True)
    loop.exclude(range(10))
    loop.run(truth)
    assert sorted(loop.ledger.rows) == list(range(10, 48))
    for index, message in (([48], "no candidate 48"), (range(48), "every candidate")):
        with pytest.raises(ValueError, match=message):
            loop.exclude(index)


@pytest.mark.parametrize("kernel", [None, KERNEL])
def test_a_reading_counts_as_much_as_its_known_noise_says(kernel):
    loop = small(covar_module=kernel)
    loop.add(POOL[:60], truth(POOL[:60]), 1e-4)
    row = int(truth(POOL[:60]).argmin())
    loop.add(POOL[row, None], [1.5], [1e4])
    assert loop.predict().mean[row].item() == pytest.approx(truth(POOL)[row].item(), abs=0.02)
    with pytest.raises(ValueError, match="already has the noise"):
        loop.tell([60], [1.5], [1.0])
    with pytest.raises(ValueError, match="negative"):
        loop.add(POOL[:1], [1.0], [-1.0])


def test_told_noise_above_the_assumed_withdraws_the_certificate():
    loop = small(assumptions=STATED)
    batch = loop.ask()
    loop.tell(batch.ids, F(batch.X), 0.2**2)
    assert (loop.best().basis, loop.best().regret_bound) == ("withdrawn", math.inf)


@pytest.mark.parametrize("space", [{"choices": POOL}, {"bounds": [[0, 0], [1, 1]]}])
def test_a_part_of_the_space_that_always_fails_is_left(space):
    # The best that works is at the edge of that part, so a round may well go just beyond it.
    loops = [SBPE(**space, budget=144, batch_size=24, seed=seed) for seed in range(4)]
    for loop in loops:
        best = loop.run(lambda X, f=noisy(): f(X).where(X[:, 0] > 0.4, math.nan))  # noqa: B008
        assert best.X[0] > 0.4
        assert truth(best.X[None]) > 0.75
    assert np.mean([np.isnan(loop.ledger.values[72:]) for loop in loops]) < 0.35


@both_modes
def test_a_budget_can_be_raised_after_the_end(options, f):
    loop, objective = small(**options), noisy(f=f)
    before = loop.run(objective).regret_bound
    with pytest.raises(ValueError, match="at least 48"):
        loop.raise_budget(40)
    loop.raise_budget(88)
    assert not loop.done
    after = loop.run(objective)
    # A proved bound only falls. A learned one is made anew, and can rise with a surprise.
    assert after.regret_bound <= before * (1 if after.basis == "proved" else 2)
    assert np.bincount(loop.ledger.rounds)[1:].tolist() == [16] * 5 + [8]


@pytest.mark.parametrize("planned", [1, 4])
def test_the_rounds_risks_never_sum_past_delta(planned):
    assert 0.999 < 1.025 * sum(share_of_risk(n, planned) for n in range(1, 10_000)) <= 1


@both_modes
def test_a_corrected_result_is_as_if_told_right(options, f):
    right, mended = small(**options), small(**options)
    batch = play(right, f)
    play(mended, lambda X: f(X) + 50 * (torch.arange(16) == 3))
    assert mended.best().mean != right.best().mean
    mended.tell(batch.ids[3:4], f(batch.X)[3:4], correct=True)
    assert (mended.best().mean, mended.best().basis) == (right.best().mean, right.best().basis)
    assert torch.equal(mended.ask().index, right.ask().index)


def test_a_closed_round_goes_on_and_takes_late_results():
    loop = small()
    first = loop.ask()
    loop.tell(first.ids[:10], truth(first.X[:10]))
    loop.close_round()
    assert loop.ask().ids.tolist() == list(range(16, 32))
    loop.tell(first.ids[10:], truth(first.X[10:]))
    assert (len(loop.ledger.measured), len(loop.ledger.failed)) == (16, 0)
