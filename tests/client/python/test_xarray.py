"""xarray over resident tensors: its own answers, with no element fetched on the way."""

import numpy as np
import pytest
import xarray as xr

import tensift
from tensift._wire import message_class
from tests.arrays import noise

DAYS = np.arange("2021-01-01", "2023-01-01", dtype="datetime64[D]").astype("datetime64[ns]")
COORDS = {"time": DAYS, "lat": np.arange(-40, 41, 10), "lon": np.arange(0, 360, 30)}
GRID = noise([len(values) for values in COORDS.values()], "float64")
GRID[GRID > 2] = np.nan

LINES = {
    "sel": lambda a: a.sel(time=slice("2021-03", "2021-05"), lat=[0, 20], lon=30),
    "isel": lambda a: a.isel(
        time=xr.DataArray([1, 5], dims="p"), lat=xr.DataArray([0, 3], dims="p")
    ),
    "where": lambda a: a.where(a > 0),
    "where by a coordinate": lambda a: a.where(a.lat > 0, -1),
    "xr.where": lambda a: xr.where(a > 0, a, 0),
    "fillna": lambda a: a.fillna(0),
    "arithmetic": lambda a: (a - a.mean("time")) ** 2 * np.cos(np.deg2rad(a.lat)),
    "a ufunc": np.exp,
    "mean": lambda a: a.mean(["lat", "lon"]),
    "std": lambda a: a.std("time"),
    "weighted": lambda a: a.weighted(np.cos(np.deg2rad(a.lat))).mean(["lat", "lon"]),
    "sum": lambda a: a.sum(),
    "max": lambda a: a.max("lon"),
    "count": lambda a: a.count("time"),
    "median": lambda a: a.median("time"),
    "quantile": lambda a: a.quantile([0.1, 0.9], "time"),
    "cumsum": lambda a: a.cumsum("time"),
    "clip and round": lambda a: a.clip(-1, 1).round(1),
    "transpose": lambda a: a.transpose("lon", "time", "lat"),
    "concat": lambda a: xr.concat([a, a * 2], "run"),
    "diff": lambda a: a.diff("time"),
    "climatology": lambda a: a.groupby("time.month").mean(),
    "anomalies": lambda a: a.groupby("time.month") - a.groupby("time.month").mean(),
    "resample": lambda a: a.resample(time="QS").max(),
    "real and imag": lambda a: (a * 1j).imag + a.real,
}


@pytest.mark.parametrize("name", LINES)
def test_a_line_runs_on_the_server(watched, relay, name):
    result = LINES[name](xr.DataArray(watched.put("grid", GRID), COORDS))
    assert isinstance(result.data, tensift.Tensor)
    assert max(call.received for call in relay.calls) < 300
    xr.testing.assert_allclose(result.as_numpy(), LINES[name](xr.DataArray(GRID, COORDS)))


def test_a_climatology_takes_few_requests_and_computes_once(watched, relay):
    t = watched.put("grid", GRID)
    relay.calls.clear()
    computed = []

    def note(call, reply):
        if call.method == "Execute":
            stats = message_class("ExecuteResponse").FromString(reply).stats
            computed.extend([] if stats.from_shapes else [call])
        return reply

    relay.edit = note
    values = xr.DataArray(t, COORDS).groupby("time.month").mean().values
    assert values.shape == (12, *GRID.shape[1:])
    methods = relay.take_methods()
    assert len(methods) <= 100
    assert (methods.count("ExecuteStream"), computed) == (1, [])


def test_an_assignment_reaches_the_resident(client):
    t = client.put("grid", GRID)
    xr.DataArray(t, COORDS).loc[{"lat": 0}] = 7
    assert bool((t[:, 4] == 7).all())
    with pytest.raises(ValueError, match="read-only"):
        xr.DataArray(t).values[0] = 1
    assert xr.DataArray(t).to_numpy().flags.writeable
