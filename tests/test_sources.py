"""Files and fit objects, and the sampler's statistics in every container."""

from collections.abc import Mapping

import arviz as az
import emcee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import arviz_mvdiag as mv
from arviz_mvdiag.draws import loading
from arviz_mvdiag.draws.loading import load

DIMS = ("chain", "draw")
HEADER = "lp__,stepsize__,divergent__,energy__,mu,B.1.1,B.2.1,B.1.2,B.2.2"


@pytest.fixture
def rows(rng):
    """Two chains in the columns of HEADER: 34 rows of warm-up, far off and divergent, then 60."""
    values = rng.standard_normal((2, 94, 9))
    values[..., 2] = rng.random((2, 94)) < 0.2
    values[:, :34, 2], values[:, :34, 3:] = 1, values[:, :34, 3:] + 50
    return values


def stan_csv(path, rows, saved="true", method="sample", header=HEADER, end="\n"):
    settings = f"method = {method}", "  num_warmup = 100", f"  save_warmup = {saved}", "  thin = 3"
    lines = [",".join(map(repr, row)) for row in rows.tolist()]
    comments = [f"# {line}" for line in ("stan_version_major = 2", *settings)]
    path.write_text(
        "\n".join([*comments, header, *lines[:34], "# Step size = 1", *lines[34:]]) + end
    )
    return path


def stan_csvs(folder, chains, **settings):
    return [stan_csv(folder / f"{at}.csv", rows, **settings) for at, rows in enumerate(chains)]


def stan_frames(rows):
    return [pd.DataFrame(chain[34:], columns=HEADER.split(",")) for chain in rows]


def tree(rows, first=34, **stats):
    kept = rows[:, first:]
    stats = stats or {"diverging": kept[..., 2] == 1, "energy": kept[..., 3]}
    groups = {"posterior": {"mu": kept[..., 4]}, "sample_stats": stats}
    return xr.DataTree.from_dict(
        {group: xr.Dataset({k: (DIMS, v) for k, v in of.items()}) for group, of in groups.items()}
    )


def crashed(rows):
    """As PyMC's ZarrTrace is left when sampling does not end."""
    marks = np.tile(np.arange(94) < 34, (2, 1))
    stats = {"sampler_0__diverging": rows[..., 2] == 1, "sampler_0__energy": rows[..., 3]}
    return tree(rows, 0, in_warmup=marks, **stats)


def as_from_cmdstanpy(rows):
    """ArviZ's converter leaves the saved warm-up in the statistics."""
    posterior = tree(rows)["posterior"].to_dataset().assign_attrs(inference_library="cmdstanpy")
    groups = {"posterior": posterior, "sample_stats": tree(rows, 0)["sample_stats"].to_dataset()}
    return {name: g.assign_coords(draw=range(g.sizes["draw"])) for name, g in groups.items()}


def as_to_dataframe(rows):
    groups = {name: node.to_dataset().to_dataframe() for name, node in tree(rows).children.items()}
    return pd.concat(groups, axis=1).reset_index().sample(frac=1, random_state=0)


def saved(data, path):
    if path.suffix == ".nc":
        data.to_netcdf(path, engine="h5netcdf")
    else:
        data.to_zarr(path, consolidated=False)
    return path


SOURCES = {
    "CSV files": lambda rows, folder: stan_csvs(folder, rows),
    "CSV files, as strings": lambda rows, folder: list(map(str, stan_csvs(folder, rows, saved=1))),
    "CSV files without warm-up": lambda rows, folder: stan_csvs(
        folder, rows[:, 34:], saved="false"
    ),
    "CSV files cut short": lambda rows, folder: stan_csvs(folder, rows, end="\n1,1,1,1,0.3"),
    "DataFrames": lambda rows, _: stan_frames(rows),
    "dict": lambda rows, _: dict(
        zip(HEADER.split(","), rows[:, 34:].transpose(2, 0, 1), strict=True)
    ),
    "dict of groups": lambda rows, _: {
        name: {key: node[key].values for key in node} for name, node in tree(rows).children.items()
    },
    "posterior node": lambda rows, _: tree(rows)["posterior"],
    "to_dataframe": lambda rows, _: as_to_dataframe(rows),
    "from_cmdstanpy": lambda rows, _: as_from_cmdstanpy(rows),
    "netCDF": lambda rows, folder: saved(tree(rows), folder / "run.nc"),
    "Zarr": lambda rows, folder: str(saved(tree(rows), folder / "run.zarr")),
    "crashed ZarrTrace": lambda rows, folder: saved(crashed(rows), folder / "run"),
    "crashed ZarrTrace, opened": lambda rows, _: crashed(rows).chunk(draw=20),
}


@pytest.mark.parametrize("source", SOURCES)
def test_draws_and_statistics_without_the_warm_up(rows, tmp_path, source):
    data = SOURCES[source](rows, tmp_path)
    first = load(data, {}).ticks()[1][0]
    for coords, kept in (
        ({}, rows[:, 34:]),
        ({"draw": slice(first + 10, None), "chain": 1}, rows[1:, 44:]),
    ):
        trace = load(data, {"coords": coords})
        np.testing.assert_allclose(trace.array("")[..., 0], kept[..., 4])
        stats = trace.sampler_stats()
        assert stats.keys() == {"diverging", "energy"}
        np.testing.assert_array_equal(stats["diverging"], kept[..., 2:3])
        np.testing.assert_allclose(stats["energy"], kept[..., 3:4])


def test_a_csv_file_holds_arrays(rows, tmp_path):
    path = stan_csv(tmp_path / "one.csv", rows[0])
    trace = load(path, {"var_names": "B"})
    assert trace.labels == ["B[0, 0]", "B[0, 1]", "B[1, 0]", "B[1, 1]"]
    np.testing.assert_allclose(trace.array("")[0], rows[0, 34:][:, [5, 7, 6, 8]])
    assert load(path, {}).labels == ["mu", *trace.labels]


def test_a_csv_file_that_was_saved_again(rows, tmp_path):
    path = stan_csv(tmp_path / "one.csv", rows[0])
    text = path.read_text()
    path.write_bytes(text.replace(",", ", ").replace("\n", ",\r\n").encode("utf-8-sig"))
    np.testing.assert_allclose(load(path, {}).array("")[0, :, 0], rows[0, 34:, 4])
    path.write_text(text.replace(HEADER, f"{HEADER}\nnats,,,nats,m"))
    with pytest.raises(mv.DrawsError, match="only numbers"):
        mv.ess(path)


def test_a_store_gives_its_variables_in_a_fixed_order(x, tmp_path):
    data = xr.Dataset(dict.fromkeys("fedcba", (DIMS, x[..., 0])))
    assert load(saved(data, tmp_path / "run.zarr"), {}).labels == list("abcdef")


def test_csv_files_of_a_run_that_was_killed(rows, tmp_path):
    paths = stan_csvs(tmp_path, [rows[0, :20], rows[0], rows[1, :70]])
    trace = load(paths, {})
    assert trace.lengths.tolist() == [60, 36]
    assert (
        np.nansum(trace.sampler_stats()["diverging"])
        == rows[0, 34:, 2].sum() + rows[1, 34:70, 2].sum()
    )
    with pytest.raises(mv.TooFewDrawsError, match="warm-up"):
        load(paths[0], {})


def test_fixed_param_writes_no_warm_up(rows, tmp_path):
    path = stan_csv(tmp_path / "a.csv", rows[0], header=HEADER.replace("stepsize", "accept_stat"))
    assert load(path, {}).size == 94


def test_files_that_are_refused(rows, tmp_path):
    good = stan_csv(tmp_path / "good.csv", rows[0])
    other = stan_csv(tmp_path / "other.csv", rows[1], header=HEADER.replace("mu", "nu"))
    stan_frames(rows)[0].to_csv(tmp_path / "plain.csv")
    (log := tmp_path / "run.log").write_text("state\tmu\n0\t0.5\n")
    for data, words in [
        (stan_csv(tmp_path / "vi.csv", rows[0], method="variational"), "method=variational"),
        (tmp_path / "plain.csv", "plain.csv is not a CSV file as Stan's"),
        ([good, other], "mu and nu"),
        (log, "run.log.*with pandas"),
        ([str(log), str(log)], "Only Stan's CSV files"),
    ]:
        with pytest.raises(mv.DrawsError, match=words):
            mv.ess(data)
    for missing in ("a.nc", "a.zarr", ["a.csv", "b.csv"]):
        with pytest.raises(FileNotFoundError, match=r"a\."):
            mv.ess(missing)


def test_a_store_as_pymc_5_writes_it(rng, tmp_path):
    """Integers are filled with 0, which is also a draw, and one group is not xarray's."""
    counts = rng.poisson(1, (2, 50))
    store, data = tmp_path / "run.zarr", xr.Dataset({"k": (DIMS, counts, {"_FillValue": 0})})
    data.to_zarr(store, group="posterior", consolidated=False, zarr_format=2)
    zarr.open_group(store).create_group("_sampling_state")["without_dimensions"] = np.ones(2)
    np.testing.assert_array_equal(load(store, {}).array("")[..., 0], counts)


@pytest.mark.parametrize("name", ["run.nc", "run.zarr"])
def test_a_large_file_is_streamed_until_it_is_loaded(clean, tmp_path, monkeypatch, name):
    monkeypatch.setattr(loading, "_STREAMED_BYTES", 2**15)
    path = saved(clean, tmp_path / name)
    assert load(path, {}).is_lazy
    opener = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    assert not load(xr.load_dataset(path, **opener), {}).is_lazy


def test_a_run_that_crashed_in_its_warm_up(rows):
    rows[:, 20:] = np.nan
    with pytest.raises(mv.TooFewDrawsError, match="warm-up"):
        mv.ess(crashed(rows))


def test_the_warm_up_group_can_be_chosen(rows):
    warmup = crashed(rows).isel(draw=slice(34))
    data = {f"warmup_{name}": node for name, node in warmup.children.items()}
    assert load(data, {"group": "warmup_posterior"}).lengths.tolist() == [34, 34]


def test_each_step_of_a_zarr_trace_has_its_own_statistics(rows):
    kept = rows[:, 34:]
    data = tree(rows, sampler_0__energy=kept[..., 0], sampler_1__energy=kept[..., 1])
    np.testing.assert_array_equal(load(data, {}).sampler_stats()["energy"], kept[..., :2])


@pytest.mark.parametrize(
    "odd",
    [
        xr.DataArray([0.5, 0.4], dims="chain"),
        xr.DataArray(np.ones((2, 3)), dims=("chain", "stage")),
        np.full((2, 60), "yes"),
        [[0.5], [[0.4, 0.3], 0.2]],
        None,
    ],
)
def test_odd_statistics_are_passed_over(rows, odd):
    stats = {"accepted": odd, "energy": rows[:, 34:, 3]}
    data = {"posterior": {"mu": rows[:, 34:, 4]}, "sample_stats": stats}
    assert load(data, {}).sampler_stats().keys() == {"energy"}


def test_a_parameter_called_energy_is_no_statistic(x):
    assert load({"energy": x, "diverging": x[..., 0] > 0}, {}).sampler_stats() == {}


def test_emcee_is_an_ensemble_unless_told_otherwise(rng):
    sampler = emcee.EnsembleSampler(6, 2, lambda x: -0.5 * x @ x)
    with pytest.raises(mv.DrawsError, match="from_emcee"):
        mv.ess(sampler)
    sampler.run_mcmc(rng.standard_normal((6, 2)), 40)
    walkers = sampler.get_chain()
    for data in (sampler, sampler.backend, az.from_emcee(sampler)):
        trace = load(data, {"transform": lambda d: dict(d)})
        assert trace.ensemble
        np.testing.assert_array_equal(trace.array(""), walkers.swapaxes(0, 1))
    assert not load(sampler, {"ensemble": False}).ensemble
    assert not load(walkers, {"sample_dims": ("draw", "chain")}).ensemble
    assert load(walkers, {"sample_dims": ("draw", "chain"), "ensemble": True}).ensemble


def test_pystans_fit_is_never_read_as_a_dict(x):
    columns = {"theta": x.transpose(2, 1, 0).reshape(4, -1)}
    members = {"__getitem__": columns.get, "__iter__": columns.__iter__, "__len__": columns.__len__}
    fit = type("Fit", (Mapping,), members | {"__module__": "stan.fit"})()
    with pytest.raises(mv.DrawsError, match="from_pystan"):
        mv.ess(fit)


def test_an_unknown_object_is_refused():
    with pytest.raises(mv.DrawsError, match="from a set"):
        mv.ess({1.0, 2.0})
