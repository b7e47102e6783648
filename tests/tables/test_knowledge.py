import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from gpytorch.kernels import RBFKernel

from botorch_mvr import SBPE, Campaign, Outcome, Range
from botorch_mvr.tables import molecules
from botorch_mvr.tables.summary import sentences

RNG = np.random.default_rng(0)
LIGANDS = [f"L{i}" for i in range(60)]
DFT = pd.DataFrame(RNG.random((60, 4)), LIGANDS, ["cone", "homo", "lumo", "charge"])
TABLE = pd.DataFrame(itertools.product(LIGANDS, "xyz"), columns=["ligand", "base"])
SMILES = [f"{'C' * n}{end}" for n in range(1, 13) for end in ("O", "C(=O)O", "N", "c1ccccc1", "Cl")]
GRID = pd.DataFrame(itertools.product("abcdefgh", "ijklmnop", "qrst"), columns=["u", "v", "w"])
ROUGH = pd.Series(RNG.normal(size=len(GRID)))


def truth(rows):
    return 10 * DFT["cone"][rows["ligand"]].to_numpy() + (rows["base"] == "y").to_numpy()


def after(campaign, measure, rounds=1):
    for _ in range(rounds):
        plate = campaign.ask()
        campaign.tell(plate.assign(y=measure(plate)))
    return campaign


def described(descriptors, seed=0):
    return Campaign(TABLE, "y", budget=48, batch_size=16, seed=seed, descriptors=descriptors)


def test_levels_that_never_ran_get_real_estimates_and_descriptors_stay_off_plates():
    campaign = after(described({"ligand": DFT}), truth)
    assert list(campaign.ask()) == ["run_id", "candidate", "ligand", "base", "y"]
    new = TABLE[~TABLE["ligand"].isin(campaign.history["ligand"][:16])]
    assert np.corrcoef(campaign.predict(new)["mean"], truth(new))[0, 1] > 0.9
    blind = after(described(None), truth).predict(new)["mean"]
    assert np.corrcoef(blind, truth(new))[0, 1] < 0.5


@pytest.mark.parametrize(
    "form",
    [
        lambda t: t.rename_axis("ligand").reset_index(),
        lambda t: t.rename_axis("name").reset_index().iloc[::-1],
        lambda t: t.rename(index=lambda name: f" {name.lower()}"),
        lambda t: pd.concat([t, t[:3]]).assign(one=1, twice=lambda t: 2 * t["homo"], remark="ok"),
        lambda t: t.T.to_dict("list"),
    ],
)
def test_any_form_of_the_table_gives_the_same_plates(form):
    plates = [after(described({"ligand": each}), truth).ask() for each in (DFT, form(DFT))]
    pd.testing.assert_frame_equal(*plates)


@pytest.mark.parametrize(
    ("descriptors", "message"),
    [
        ({"ligan": DFT}, "names 'ligan', which is no factor"),
        ({"ligand": DFT.drop("L7")}, "no row for 'L7'"),
        ({"ligand": pd.concat([DFT, DFT[:1] + 1])}, "different rows for 'L0'"),
        ({"ligand": "mordred"}, "must be a table"),
        ({"ligand": "smiles"}, "row 0: 'L0' is no valid SMILES"),
        ({"ligand": "amino_acids"}, "row 0: 'L0' is no amino acid"),
        ({"ligand": dict(zip(LIGANDS, ["C(C", *SMILES[1:]], strict=True))}, r"row 0 \(L0\)"),
        ({"ligand": dict(zip(LIGANDS, [*SMILES[1:], "CC O"], strict=True))}, r"row 59 \(L59\)"),
    ],
)
def test_bad_descriptors_are_named(descriptors, message):
    with pytest.raises(ValueError, match=message):
        described(descriptors)


def test_a_column_of_smiles_needs_no_kernel_and_its_file_needs_no_rdkit(tmp_path, monkeypatch):
    def carbons(rows):
        return rows["smiles"].str.lower().str.count("c(?!l)").astype(float)

    pool = pd.DataFrame({"smiles": SMILES})
    campaign = after(Campaign(pool, "y", budget=32, batch_size=16), carbons)
    assert np.corrcoef(campaign.predict(pool)["mean"], carbons(pool))[0, 1] > 0.9
    campaign.add(pd.DataFrame({"smiles": ["CCCCCCCCCCCCCBr"], "y": [13.0]}))
    assert campaign.loop.knowledge.descriptors[0].table[60].any()
    with pytest.raises(ValueError, match="no valid SMILES"):
        campaign.add(pd.DataFrame({"smiles": ["C1CC"], "y": [1.0]}))
    assert len(campaign.history) == 17
    campaign.save(tmp_path / "c.db")
    monkeypatch.setattr(molecules, "available", lambda: False)
    pd.testing.assert_frame_equal(Campaign.load(tmp_path / "c.db").ask(), campaign.ask())
    with pytest.warns(UserWarning, match="pip install rdkit"):
        assert not Campaign(pool, "y", budget=32).described


def test_a_molecule_is_described_alike_whenever_it_comes():
    np.testing.assert_allclose(
        molecules.described([*SMILES, "OCC"], 60, 60)[0], molecules.described(SMILES)[5], atol=1e-3
    )


def test_whole_sequences_are_modelled_as_their_sites_are():
    sites = pd.DataFrame(itertools.product("ADKLVWG", repeat=3), columns=["a", "b", "c"])
    whole = pd.DataFrame({"variant": "MS" + sites["a"] + "T" + sites["b"] + sites["c"]})
    y = pd.Series((sites["a"].isin(list("LV")) + 2.0 * (sites["c"] == "K")) + ROUGH.mean())
    estimates = []
    for table in (sites, whole):
        campaign = Campaign(table, "y", budget=8)
        assert set(campaign.described.values()) == {"amino_acids"}
        campaign.add(table.assign(y=y + 0.01 * np.sin(y.index))[::9])
        estimates.append(campaign.predict(table)["mean"])
    np.testing.assert_allclose(*estimates, atol=0.02)
    assert not Campaign(sites, "y", budget=8, descriptors=dict.fromkeys(sites)).described


def guided(*sources, **options):
    campaign = Campaign(GRID, "y", budget=36, batch_size=12, **options)
    campaign.learn_from({name: GRID.assign(y=y) for name, y in sources})
    return campaign


def rough(plate):
    return ROUGH[plate["candidate"]].to_numpy()


@pytest.mark.parametrize("minimize", [False, True])
def test_a_related_campaign_guides_the_first_plate_and_is_no_result(minimize):
    campaign = guided(("old", 1000 * np.exp(ROUGH)), minimize=minimize)
    assert campaign.history.empty
    assert not campaign.loop.informed
    plate = campaign.ask()
    assert len(plate) == plate["candidate"].nunique() == 12
    assert (ROUGH.idxmin() if minimize else ROUGH.idxmax()) in set(plate["candidate"])


def test_the_results_decide_which_campaigns_count_and_with_which_sign():
    campaign = after(guided(("upside down", -ROUGH), ("other", ROUGH[::-1].to_numpy())), rough, 3)
    weights = campaign.related().set_index("campaign")["weight"]
    assert weights["upside down"] < -0.6
    assert abs(weights["other"]) < 0.15
    assert campaign.best().index == ROUGH.idxmax()
    assert any("upside down -" in line for line in sentences(campaign))


def test_campaigns_may_be_partial_files_and_are_saved_with_this_one(tmp_path):
    old = Campaign(GRID, "cost", minimize=True, budget=8)
    old.add(GRID.assign(cost=-ROUGH)[::2])
    old.save(tmp_path / "last_year.db")
    campaign = Campaign(GRID, "y", budget=36, batch_size=12)
    campaign.save(tmp_path / "c.db")
    bare = Campaign.load(tmp_path / "c.db")
    others = (
        GRID.assign(y=ROUGH, substrate=np.arange(256) % 3).drop(columns="w").replace("a", "new")
    )
    for _ in range(2):
        campaign.learn_from([tmp_path / "last_year.db", others], by="substrate")
    assert campaign.related()["campaign"].tolist() == ["last_year", "0", "1", "2"]
    after(campaign, rough).save(tmp_path / "c.db")
    assert campaign.related()["weight"][0] > 0.2
    for twin in (Campaign.load(tmp_path / "c.db"), pickle.loads(pickle.dumps(campaign))):
        pd.testing.assert_frame_equal(twin.related(), campaign.related())
        pd.testing.assert_frame_equal(twin.ask(), pickle.loads(pickle.dumps(campaign)).ask())
    guided(("old", ROUGH)).save(tmp_path / "d.db")
    with pytest.raises(FileExistsError, match="lacks"):
        bare.save(tmp_path / "d.db")


@pytest.mark.parametrize(
    ("table", "by", "message"),
    [
        (GRID, None, "no column 'y'"),
        (GRID.assign(y=1.0), None, "Nothing can be learned"),
        (GRID.assign(y=ROUGH), "year", "no column 'year'"),
        (GRID.assign(y=ROUGH), "u", "u is a factor here"),
        (GRID.assign(y=ROUGH, lot=range(256)), "lot", "limit is 50"),
        (GRID.assign(y="high"), None, "row 0: y is 'high'"),
        (ROUGH.to_frame("y"), None, "none of the factors"),
    ],
)
def test_a_table_that_teaches_nothing_is_refused_whole(table, by, message):
    campaign = Campaign(GRID, "y", budget=36)
    with pytest.raises(ValueError, match=message):
        campaign.learn_from([GRID.assign(y=-ROUGH, lot=0), table] if by != "year" else table, by=by)
    assert campaign.related().empty


def test_a_box_with_two_outcomes_learns_from_a_campaign_that_has_one():
    def bowl(rows):
        return -((rows["a"] - 0.8) ** 2) - (rows["b"] - 0.1) ** 2

    target = [Outcome("y", "max"), Outcome("z", at_most=1)]
    campaign = Campaign({"a": Range(0, 1), "b": Range(0, 1)}, target, budget=16, rounds=2)
    campaign.learn_from(pd.DataFrame(RNG.random((60, 2)), columns=["a", "b"]).assign(y=bowl))
    plate = campaign.ask()
    assert bowl(plate).median() > -0.1
    campaign.tell(plate.assign(y=bowl, z=plate["b"]))
    assert campaign.related()["outcome"].tolist() == ["y"]
    assert len(campaign.ask()) == 8


def test_the_loop_on_tensors_takes_both_and_other_models_refuse_them():
    X = np.array(list(itertools.product(range(60), range(3))), float)
    loop = SBPE(X, cat_dims=[0, 1], budget=32, rounds=2, descriptors={0: DFT.to_numpy()})
    loop.learn_from(X, truth(TABLE))
    assert (
        loop.run(lambda at: truth(TABLE)[(at[:, 0] * 3 + at[:, 1]).long()]).index
        == truth(TABLE).argmax()
    )
    assert loop.related_weights()["related"] > 0.3
    with pytest.raises(ValueError, match="has the code 59"):
        SBPE(X, cat_dims=[0], budget=8, descriptors={0: DFT[1:].to_numpy()})
    with pytest.raises(ValueError, match="not with covar_module"):
        Campaign(TABLE, "y", budget=8, covar_module=RBFKernel(), descriptors={"ligand": DFT})


def test_a_column_of_structures_may_have_its_factors_name():
    structures = pd.Series(["CCO", "CCN", "c1ccccc1"], list("abc"), name="smiles")
    campaign = Campaign({"smiles": list("abc")}, "y", budget=2, descriptors={"smiles": structures})
    assert campaign.described == {"smiles": "table"}
