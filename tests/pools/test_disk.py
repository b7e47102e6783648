import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr import SBPE, Assumptions, DiskPool, select_batch
from botorch_mvr.pools import as_source
from botorch_mvr.pools.sources import InMemory, Stack, View
from tests import oracle, zoo

X = zoo.rand(500, 3).float().numpy()
BITS = (zoo.rand(400, 24) < 0.4).numpy().astype(np.uint8) | np.eye(1, 24, dtype=np.uint8)


def npy(folder, array=X):
    np.save(folder / "pool.npy", array)
    return folder / "pool.npy"


def raw(folder):
    (folder / "pool.bin").write_bytes(b"header" + X.tobytes())
    return np.memmap(folder / "pool.bin", np.float32, "r", 6, X.shape)


def parquet(folder, **columns):
    pq.write_table(pa.table(columns), folder / "pool.parquet", row_group_size=70)
    return folder / "pool.parquet"


def parquet_folder(folder):
    table = pd.DataFrame(X, columns=list("abc"), index=np.arange(500) ** 2)
    for number, start in enumerate(range(0, 500, 90)):
        table[start : start + 90].to_parquet(folder / f"part-{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


FORMS = {
    "npy": npy,
    "name": lambda folder: str(npy(folder)),
    "memory map": lambda folder: np.load(npy(folder), mmap_mode="r"),
    "part of a map": lambda folder: np.load(npy(folder, np.vstack([X[:7] + 1, X])), "r")[7:],
    "raw map": raw,
    "columns first": lambda folder: npy(folder, np.asfortranarray(X)),
    "big-endian": lambda folder: npy(folder, X.astype(">f4")),
    "parquet": lambda folder: parquet(folder, a=X[:, 0], b=X[:, 1], c=X[:, 2]),
    "lists": lambda folder: parquet(folder, a=X[:, 0], rest=list(X[:, 1:])),
    "folder": parquet_folder,
    "files": lambda folder: sorted(parquet_folder(folder).glob("*.parquet")),
}


def bowl(points):
    return -(points - 0.3).square().sum(-1) + 0.05 * (50 * points[:, 0]).sin()


def campaign(pool, **options):
    loop = SBPE(pool, budget=60, batch_size=20, seed=1, **options)
    loop.add([[2.0, 0.0, 0.0]], [-3.0])
    loop.exclude([5, 300])
    first = loop.ask()
    loop.tell(first.ids, bowl(first.X).index_fill(0, torch.tensor(3), torch.nan))
    best = loop.run(bowl)
    found = loop.ledger.rows, loop.survivors(), loop.top(5)[0]
    return *(rows.tolist() for rows in found), best.index, pytest.approx(best.regret_bound)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_keeps_its_type_and_gives_the_dense_picks(form, tmp_path, small_slices):
    pool, kernel = FORMS[form](tmp_path), zoo.matern()
    source = pickle.loads(pickle.dumps(as_source(pool).part(slice(60, 450))))
    np.testing.assert_array_equal(
        source[np.array([389, 0, 150, 0])], X[[449, 60, 210, 60]], strict=True
    )
    expected = oracle.greedy(oracle.dense(kernel, torch.tensor(X).double()), 0.01, 30)
    assert select_batch(zoo.prior_model(kernel, 3), pool, 30).tolist() == expected


@pytest.mark.parametrize("proved", [False, True])
@pytest.mark.parametrize("sliced", [False, True])
def test_a_campaign_from_disk_equals_one_in_memory(sliced, proved, tmp_path, request):
    if sliced:
        request.getfixturevalue("small_slices")
    options = {"assumptions": Assumptions(zoo.matern(1.0), 5.0, 0.1)} if proved else {}
    expected = campaign(torch.tensor(X), **options)
    assert campaign(npy(tmp_path), **options) == expected
    assert campaign(parquet_folder(tmp_path), **options) == expected


def test_the_slices_bound_survivors_and_leaders_follow_from_the_estimates(small_slices):
    loop = SBPE(X, budget=60, batch_size=20)
    best, estimates = loop.run(bowl), loop.predict()
    assert loop.top(7)[0].tolist() == estimates.mean.topk(7).indices.tolist()
    assert 0 < best.regret_bound < 1
    verdict, rows = loop._verdict(), np.arange(500)
    mean, variance = verdict.surrogate.predict(verdict.features[rows])
    width = verdict.calibration.width * (1 + verdict.calibration.lone_peak)
    assert (
        loop.survivors().tolist() == rows[mean + width * variance**0.5 >= verdict._floor].tolist()
    )
    assert 1 < len(loop.survivors()) < 400


def test_a_long_sorted_pool_starts_everywhere(small_slices):
    assert np.ptp(SBPE(np.arange(5000.0)[:, None], budget=32).ask().index.numpy()) > 3000


@pytest.mark.parametrize("form", ["npy", "bytes", "fixed bytes", "lists"])
def test_packed_bits_are_features(form, tmp_path, small_slices):
    packed = np.packbits(BITS, axis=1)
    rows = list(map(bytes, packed))
    stored = {"bytes": rows, "fixed bytes": pa.array(rows, pa.binary(3)), "lists": list(packed)}
    file = npy(tmp_path, packed) if form == "npy" else parquet(tmp_path, fp=stored[form])
    pool, kernel = DiskPool(file, bits=True), zoo.Tanimoto()
    np.testing.assert_array_equal(pool[:], BITS, strict=True)
    expected = oracle.greedy(kernel.forward(*[torch.tensor(BITS).double()] * 2), 0.01, 20)
    assert select_batch(zoo.prior_model(kernel, 24), pool, 20).tolist() == expected


@given(st.lists(st.integers(1, 499), unique=True, max_size=5), st.integers(0, 99))
def test_views_of_stacks_read_as_the_array_does(cuts, seed):
    rng = np.random.default_rng(seed)
    rows, (start, stop) = rng.integers(500, size=80), sorted(rng.choice(80, 2, replace=False))
    view = View(Stack(list(map(InMemory, np.split(X, sorted(cuts))))), rows)
    np.testing.assert_array_equal(view.part(slice(start, stop))[:], X[rows][start:stop])


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-50])
    return path


BAD = {
    r"choices\[333, 1\] is nan": lambda f: npy(f, np.where(X[333, 1] == X, np.nan, X)),
    "2 dimensions": lambda f: npy(f, X[:, 0]),
    "3 feature columns": lambda f: npy(f, X[:, :2]),
    "not numbers": lambda f: npy(f, X.astype(str)),
    "pool.npy cannot be read": lambda f: cut_short(npy(f)),
    "pool.parquet cannot be read": lambda f: cut_short(parquet(f, a=[1.0])),
    "no Parquet file": lambda f: f,
    "'name' holds string": lambda f: parquet(f, a=[1.0], name=["x"]),
    "row 99: a is empty": lambda f: parquet(f, a=[[1, 2, 3]] * 99 + [None]),
    "row 80: a has an empty entry": lambda f: parquet(f, a=[[1, 2, 3]] * 80 + [[1, None, 3]]),
    "row 75: a .* not as long": lambda f: parquet(f, a=[[1, 2, 3]] * 75 + [[1]]),
    "other columns": lambda f: [parquet(f, a=[1.0]), parquet_folder(f) / "part-0.parquet"],
    "is empty": lambda f: parquet(f, a=pa.array([], pa.float32())),
    "stored as uint8": lambda f: DiskPool(npy(f), bits=True),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_pool_is_refused_with_its_cause(cause, tmp_path, small_slices):
    with pytest.raises(ValueError, match=cause):
        select_batch(zoo.prior_model(zoo.matern(), 3), BAD[cause](tmp_path), 2)
