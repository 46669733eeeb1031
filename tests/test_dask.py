import threading
from collections import Counter

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import arviz_mvdiag as mv
from arviz_mvdiag.draws import blocks, loading, trace
from tests.known_chains import two_speeds


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    """Cut small traces into many tasks, as large ones are."""
    monkeypatch.setattr(blocks, "_TASK_BYTES", 2**16)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 2**15)


@pytest.fixture(scope="module")
def dataset():
    x = two_speeds(6, 0, 0.95, 0.3).sample(np.random.default_rng(0), 3, 8001)
    return xr.Dataset(
        {
            "mu": (("chain", "draw"), x[..., 0].astype(np.float32)),
            "theta": (("draw", "chain", "k"), x[..., 1:].swapaxes(0, 1)),
            "twin": (("chain", "draw"), x[..., 1]),
        }
    )


def assert_same(lazy, loaded, **options):
    found, expected = mv.stopping_rule(lazy, **options), mv.stopping_rule(loaded, **options)
    assert found.ess == pytest.approx(expected.ess, rel=1e-8)
    assert (found.reasons, found.set_aside) == (expected.reasons, expected.set_aside)


@pytest.mark.parametrize(
    "chunks", [{"draw": 777}, {"chain": 1, "draw": 3000, "k": 2}, {"k": 1}, {"chain": 2}]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "bm"}, {"method": "bm", "batch_size": 47, "lugsail": 3}, {"method": "tukey"}],
)
def test_any_chunks_give_the_in_memory_answer(dataset, chunks, options):
    assert_same(dataset.chunk(chunks), dataset, **options)


def test_padding_categories_and_transforms(dataset):
    padded = dataset.where(
        xr.DataArray(np.arange(8001) < [[8001], [5000], [8001]], dims=("chain", "draw"))
    )
    options = {
        "transform": lambda d: d.assign(sign=(d["mu"] > 0) + 1 * (d["mu"] > 1)),
        "categorical": "sign",
    }
    assert_same(padded.chunk(draw=1000), padded, **options)


def test_a_wide_trace(rng):
    x = rng.standard_normal((2, 400, 3)) @ rng.standard_normal((3, 1100))
    assert_same(da.from_array(x, (1, 150, 600)), x)


def test_nan_is_located(dataset):
    holed = dataset.copy(deep=True)
    holed["mu"][1, 4321] = np.nan
    with pytest.raises(mv.DrawsError, match="mu is NaN in chain 1, draw 4321"):
        mv.ess(holed.chunk(draw=1000))


def test_inner_chunks_are_read_once(dataset):
    reads, lock = Counter(), threading.Lock()

    def counted(chunk, block_id=None):
        with lock:
            reads[block_id] += 1
        return chunk

    x = da.from_array(dataset["twin"].values, (2, 1000))
    mv.stopping_rule(x.map_blocks(counted, meta=np.empty((0, 0))))
    assert {count for (_, at), count in reads.items() if 0 < at < 8} == {1}
    assert reads.pop((0, 0)) <= 3  # its first draw also shows which columns are unusable
    assert max(reads.values()) == 2


@pytest.mark.filterwarnings("ignore:.*onsolidated")
def test_files_on_a_cluster_of_processes(dataset, tmp_path):
    tree = xr.DataTree.from_dict({"posterior": dataset.chunk(draw=1500)})
    tree.to_zarr(tmp_path / "trace.zarr")
    tree.to_netcdf(tmp_path / "trace.nc", engine="h5netcdf")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", processes=True, **settings) as cluster, Client(cluster):
        for name, engine in {"trace.zarr": "zarr", "trace.nc": "h5netcdf"}.items():
            with xr.open_datatree(tmp_path / name, engine=engine, chunks={"draw": 1500}) as lazy:
                assert_same(lazy, dataset)
                assert_same(lazy, dataset, method="bm")


def test_a_large_file_opened_without_chunks_is_not_loaded(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_STREAMED_BYTES", 2**19)
    monkeypatch.setattr(trace, "MAX_LOADED_BYTES", 2**19)
    dataset.to_netcdf(tmp_path / "trace.nc", engine="h5netcdf")
    with xr.open_dataset(tmp_path / "trace.nc", engine="h5netcdf") as lazy:
        assert_same(lazy, dataset)
        with pytest.raises(mv.TooLargeError, match="whole trace"):
            mv.ess(lazy, method="obm")


@pytest.mark.parametrize("options", [{"method": "initseq"}, {"quantiles": [0.5]}])
def test_whole_trace_methods_refuse_before_loading(options):
    x = da.zeros((4, 10**8, 10), chunks=(1, 10**6, 10))
    with pytest.raises(mv.TooLargeError, match=r"whole trace in memory.*32\.0 GB"):
        mv.stopping_rule(x, **options)
