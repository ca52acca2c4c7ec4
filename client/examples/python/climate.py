"""A monthly climatology of the sea, and each month's anomaly, through xarray.

./dev serve &
./dev exec python client/examples/python/climate.py --output climate.npz
"""

import argparse
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import tensift

DAYS = np.arange("2021-01-01", "2024-01-01", dtype="datetime64[D]").astype("datetime64[ns]")
LATITUDES, LONGITUDES = np.arange(-88.5, 90, 3), np.arange(0, 360, 3)
FILL = -999


def observations() -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Made-up daily temperatures with gaps, and a mask of the sea."""
    random = np.random.default_rng(0)
    shape = (len(DAYS), len(LATITUDES), len(LONGITUDES))
    season = np.cos(np.arange(len(DAYS)) * 2 * np.pi / 365.25)[:, None, None]
    north = np.deg2rad(LATITUDES)[:, None]
    grid = 28 * np.cos(north) - 6 * season * np.sin(north) + random.standard_normal(shape)
    grid[random.random(shape) < 0.02] = FILL
    return grid.astype(np.float32), random.random(shape[1:]) < 0.7


def analyse(grid: Any, sea: Any) -> dict[str, xr.DataArray]:
    """These lines work on NumPy's arrays too."""
    places = {"lat": LATITUDES, "lon": LONGITUDES}
    daily = xr.DataArray(grid, {"time": DAYS, **places})
    daily = daily.where(xr.DataArray(sea, places) & (daily != FILL))
    climatology = daily.groupby("time.month").mean()
    anomalies = daily.groupby("time.month") - climatology
    return {
        "climatology": climatology,
        "tropical_anomaly": anomalies.sel(lat=slice(-23, 23)).mean(["lat", "lon"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Work out a climatology on a tensift server.")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--output", help="a .npz file for the answers")
    arguments = parser.parse_args()

    grid, sea = observations()
    with tensift.Client(arguments.server) as client:
        asked = analyse(client.put("climate/grid", grid), client.put("climate/sea", sea))
        # In one request, so that the climatology is computed once for both.
        outputs = client.execute(*(array.data for array in asked.values())).outputs
    answers = dict(zip(asked, outputs, strict=True))

    print(
        "the warmest day in the tropics:",
        DAYS[answers["tropical_anomaly"].argmax()].astype("M8[D]"),
    )
    if arguments.output:
        np.savez(arguments.output, **answers)


if __name__ == "__main__":
    main()
