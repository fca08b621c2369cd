"""Other missions' complex products, as mocks under one circular orbit."""

import datetime
import json

import h5py
import numpy as np
import PIL.ImageFile
import pytest
from products import centroid_hz, shifted, speckle, write_tiff

from sarjax.errors import InputError
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions
from sarjax.physics.radar import SPEED_OF_LIGHT

START = datetime.datetime(2024, 5, 6, 7, 8, 9, tzinfo=datetime.UTC)
ROWS, COLUMNS, PRF_HZ, RATE_HZ, CARRIER_HZ, CENTROID_HZ = 128, 96, 4000.0, 60e6, 9.65e9, 600.0
EARTH_M, ORBIT_M, TURN = 6_378_137.0, 6_950_000.0, 1.09e-3
"""It flies north over 0 E, at TURN rad/s, and crosses the equator at the middle line."""

MIDDLE_S, ACROSS_DEG, STEP_M = ROWS // 2 / PRF_HZ, 3.0, SPEED_OF_LIGHT / (2 * RATE_HZ)
_ALONG_M2 = EARTH_M * ORBIT_M * np.cos(np.radians(ACROSS_DEG))
RANGE_M, VELOCITY_MPS = np.sqrt(EARTH_M**2 + ORBIT_M**2 - 2 * _ALONG_M2), TURN * np.sqrt(_ALONG_M2)
NEAR_M = RANGE_M - COLUMNS // 2 * STEP_M
TIMES_S = np.arange(-20.0, 21, 4)
PIXELS = (1000 * shifted(speckle((ROWS, COLUMNS)), CENTROID_HZ / PRF_HZ)).round().astype("c8")


def track(times_s):
    angle = TURN * (np.asarray(times_s) - MIDDLE_S)
    cosine, zero, sine = np.cos(angle), 0 * angle, np.sin(angle)
    position, velocity = np.stack([cosine, zero, sine], -1), np.stack([-sine, zero, cosine], -1)
    return ORBIT_M * position, ORBIT_M * TURN * velocity


def stamp(seconds):
    return (START + datetime.timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%f")


def longitude(side):
    return ACROSS_DEG if side == "right" else -ACROSS_DEG


def write_hdf5(path, fields):
    with h5py.File(path, "w") as file:
        for name, value in fields.items():
            file[name] = value
    return path


def iceye(folder, side):
    def column(times_s):
        return np.array([[stamp(time)] for time in times_s], "S")

    fields = {"s_i": PIXELS.real.astype("i2"), "s_q": PIXELS.imag.astype("i2")}
    fields |= {"satellite_name": "ICEYE-X2", "product_name": "mock", "product_type": "Stripmap"}
    fields |= {"acquisition_mode": "stripmap", "processor_version": 1.0, "look_side": side}
    fields |= {"sample_precision": "int16", "polarization": "VV", "calibration_factor": 1.0}
    fields |= {"window_function_range": "NONE", "window_function_azimuth": "NONE"}
    for name, values in zip(("pos", "vel"), track(TIMES_S), strict=True):
        fields |= {name + axis: each for axis, each in zip("XYZ", values.T, strict=True)}
    for name in "acquisition", "zerodoppler":
        fields |= {f"{name}_start_utc": stamp(0), f"{name}_end_utc": stamp((ROWS - 1) / PRF_HZ)}
    fields |= {
        "processing_time": stamp(999),
        "state_vector_time_utc": column(TIMES_S),
        "coord_center": [COLUMNS // 2 + 1, ROWS // 2 + 1, 0, longitude(side)],
        "avg_scene_height": 0.0,
        "carrier_frequency": CARRIER_HZ,
        "chirp_bandwidth": 50e6,
        "chirp_duration": 2e-5,
        "acquisition_prf": PRF_HZ,
        "azimuth_time_interval": 1 / PRF_HZ,
        "range_sampling_rate": RATE_HZ,
        "first_pixel_time": 2 * NEAR_M / SPEED_OF_LIGHT,
        "number_of_range_samples": COLUMNS,
        "number_of_azimuth_samples": ROWS,
        "total_processed_bandwidth_azimuth": 0.6 * PRF_HZ,
        "doppler_rate_coeffs": [-2 * VELOCITY_MPS**2 * CARRIER_HZ / SPEED_OF_LIGHT / RANGE_M, 1e-9],
        "dc_estimate_coeffs": [[CENTROID_HZ, 0]] * 5,
        "dc_estimate_time_utc": column(np.linspace(0, ROWS / PRF_HZ, 5)),
    }
    return write_hdf5(folder / "iceye.h5", fields)


def capella(folder, side):
    east = np.radians(longitude(side))
    image = {"rows": ROWS, "columns": COLUMNS, "data_type": "CInt16", "algorithm": "omega-k"}
    image |= {"radiometry": "none", "range_resolution": 3.0, "azimuth_resolution": 3.0}
    image |= {f"{axis}_window": {"name": "rectangular"} for axis in ("range", "azimuth")}
    image |= {
        "pixel_spacing_row": VELOCITY_MPS**2 / (ORBIT_M * TURN * PRF_HZ),
        "processed_azimuth_bandwidth": 0.6 * PRF_HZ,
        "center_pixel": {
            "center_time": stamp(MIDDLE_S),
            "target_position": [EARTH_M * np.cos(east), EARTH_M * np.sin(east), 0],
        },
        "image_geometry": {
            "delta_range_sample": STEP_M,
            "delta_line_time": 1 / PRF_HZ,
            "first_line_time": stamp(0),
            "range_to_first_sample": NEAR_M,
        },
    }
    radar = {"pointing": side, "transmit_polarization": "V", "receive_polarization": "V"}
    radar |= {"center_frequency": CARRIER_HZ, "pulse_bandwidth": 50e6, "pulse_duration": 2e-5}
    radar |= {"sampling_frequency": RATE_HZ, "prf": [{"prf": PRF_HZ}]}
    vectors = [
        {"time": stamp(time), "position": list(position), "velocity": list(velocity)}
        for time, position, velocity in zip(TIMES_S, *track(TIMES_S), strict=True)
    ]
    collect = {"platform": "capella-2", "mode": "stripmap", "collect_id": "mock", "radar": radar}
    collect |= {"start_timestamp": stamp(0), "stop_timestamp": stamp(ROWS / PRF_HZ)}
    collect |= {"image": image, "state": {"state_vectors": vectors}}
    about = json.dumps({"collect": collect, "processing_time": stamp(999)})
    tags = {"TIFFTAG_IMAGEDESCRIPTION": about, "TIFFTAG_SOFTWARE": "mock"}
    return write_tiff(
        folder / "CAPELLA_C02_SM_SLC_VV.tif", PIXELS, dtype="complex_int16", tags=tags
    )


def nisar(folder, side):
    halves = np.empty(PIXELS.shape, [("r", "f2"), ("i", "f2")])
    halves["r"], halves["i"] = PIXELS.real, PIXELS.imag
    swath, table = "RSLC/swaths/frequencyA", "RSLC/metadata/processingInformation/parameters"
    fields = {
        "identification/lookDirection": np.bytes_(side.title()),
        "RSLC/swaths/zeroDopplerTime": 9 + np.arange(ROWS) / PRF_HZ,
        "RSLC/swaths/zeroDopplerTimeSpacing": 1 / PRF_HZ,
        "RSLC/metadata/orbit/time": 9 + TIMES_S,
        "RSLC/metadata/orbit/position": track(TIMES_S)[0],
        f"{swath}/VV": halves,
        f"{swath}/VH": 2 * PIXELS,
        f"{swath}/slantRange": NEAR_M + STEP_M * np.arange(COLUMNS),
        f"{swath}/slantRangeSpacing": STEP_M,
        f"{swath}/processedCenterFrequency": CARRIER_HZ,
        f"{swath}/processedRangeBandwidth": 50e6,
        f"{swath}/processedAzimuthBandwidth": 0.6 * PRF_HZ,
        f"{table}/frequencyA/zeroDopplerTime": [8.0, 10.0],
        f"{table}/frequencyA/slantRange": [NEAR_M, 2 * NEAR_M],
        f"{table}/frequencyA/dopplerCentroid": np.full((2, 2), CENTROID_HZ),
    }
    path = write_hdf5(folder / "nisar.h5", {f"science/LSAR/{k}": v for k, v in fields.items()})
    with h5py.File(path, "r+") as file:
        for name in (name for name in fields if name.lower().endswith("time")):
            file[f"science/LSAR/{name}"].attrs["units"] = np.bytes_(
                "seconds since 2024-05-06T07:08:00"
            )
    return path


@pytest.mark.slow
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("mission", [iceye, capella, nisar])
def test_a_product_gives_its_pixels_radar_place_and_time(tmp_path, mission, side):
    (image,) = products_in(mission(tmp_path, side))
    with open_product(*image) as product:
        assert product.part.endswith("VV") and product.time == START
        assert product.shape == product.input_shape == (ROWS, COLUMNS)
        np.testing.assert_array_equal(product.samples((3, 5), (20, 1)), PIXELS[3:23, 5:6])
        assert product.to_input(np.array([[1.0, 2, 4, 8]])).tolist() == [[1, 2, 4, 8]]
        middle = product.geolocation.to_ground(np.array([[COLUMNS // 2, ROWS // 2]]) + 0.5)
        image = product.image((0, 0), product.shape)
    assert PIL.Image.MAX_IMAGE_PIXELS and not PIL.ImageFile.LOAD_TRUNCATED_IMAGES
    np.testing.assert_allclose(middle, [[longitude(side), 0]], atol=1e-5)
    radar = image.radar
    found = radar.carrier_hz, radar.prf_hz, radar.sample_rate_hz, radar.velocity_mps
    assert found == pytest.approx((CARRIER_HZ, PRF_HZ, RATE_HZ, VELOCITY_MPS), rel=1e-4)
    assert image.grid.origin_m[1] == pytest.approx(NEAR_M, abs=0.1)
    assert abs(centroid_hz(image.pixels, PRF_HZ, radar.doppler_centroid_hz)) < 30


def test_a_polarisation_is_chosen_by_name(tmp_path):
    with open_product(nisar(tmp_path, "left"), ProductOptions(band="vh")) as product:
        assert product.samples((0, 0), (1, 1)).item() == 2 * PIXELS[0, 0]
    with pytest.raises(InputError, match=r"no HH\. Give --band as one of VV"):
        open_product(iceye(tmp_path, "left"), ProductOptions(band="HH"))


@pytest.mark.parametrize(
    ("name", "mission"),
    [
        ("product.xml", "RADARSAT-2"),
        ("metadata/product.xml", "RCM"),
        ("TSX1_SAR__SSC______SM_S_SRA_20240506T070809_20240506T070817.xml", "TerraSAR-X"),
        ("LED-ALOS2000000000-240506-UBSR1.1__A", "ALOS-2"),
        ("CAPELLA_C02_SM_SLC_HH_20240506070809_20240506070813.tif", "Capella"),
        ("CSKS1_SCS_B.h5", "COSMO-SkyMed"),
    ],
)
def test_each_product_reaches_its_reader_which_names_what_is_wrong(tmp_path, name, mission):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text("<level1Product/>")
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.attrs["Mission ID"], file.attrs["Product Type"] = np.bytes_(["CSK", "SCS_B"])
    for given in path, tmp_path:
        with pytest.raises(InputError, match=f"complex product of .*{mission}.* as it was deliv"):
            open_product(*products_in(given)[0])


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    path = iceye(tmp_path, "right")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name != "sarpy")
    with pytest.raises(InputError, match=r"iceye\.h5.*pip install .*\[missions\]"):
        open_product(path)
