"""The fractal codec: quality, scaling, stored files and damaged data."""

import contextlib
import io
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import prodsys as ps
from prodsys.cli.app import run_command
from prodsys.compression import compress, decompress

STORED_SAMPLE = Path(__file__).with_name("version-1.pifs")
CAT = Image.fromarray(data.chelsea()).resize((150, 101))


def compute_psnr(first, second):
    return peak_signal_noise_ratio(np.asarray(first), np.asarray(second))


def append_checksum(body):
    return body + zlib.crc32(body).to_bytes(4)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_psnr_exceeds_jpeg_of_equal_size(mode):
    image = Image.fromarray(data.chelsea()).convert(mode)
    image.save(jpeg := io.BytesIO(), "jpeg", quality=12, optimize=True)
    file = compress(image, size := jpeg.tell())
    assert 0.98 * size < len(file) <= size
    assert compute_psnr(image, decompress(file)) > compute_psnr(image, Image.open(jpeg))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("size", [(1, 1), (3, 70), (129, 2), (67, 65)])
def test_round_trip_preserves_shape_and_mode(mode, size):
    image = CAT.crop((20, 20, 20 + size[0], 20 + size[1])).convert(mode)
    if "A" in mode:
        image.putalpha(Image.linear_gradient("L").resize(size))
    decoded = decompress(compress(image, 30_000))
    assert (decoded.mode, decoded.size) == (mode, size)
    assert np.abs(np.asarray(decoded, int) - np.asarray(image)).mean() < 3


@pytest.mark.parametrize("seed", range(4))
def test_ample_budget_reproduces_hard_edges(seed):
    pixels = np.kron(np.random.default_rng(seed).integers(0, 2, (20, 20)), np.full((1, 3), 255))
    image = Image.fromarray(pixels.astype(np.uint8))
    assert np.abs(np.asarray(decompress(compress(image, 5000)), int) - pixels).max() <= 1


@pytest.mark.parametrize("scale", [0.5, 2, 2.5])
def test_decoding_is_consistent_across_scales(scale):
    file = compress(CAT, 2500)
    scaled = decompress(file, scale)
    assert scaled.size == (round(150 * scale), round(101 * scale))
    small = (75, 50)
    assert compute_psnr(scaled.resize(small), decompress(file).resize(small)) > 38


def test_threads_do_not_change_the_file():
    assert compress(CAT, 2000, workers=1) == compress(CAT, 2000, workers=3)


def test_version_1_sample_decodes():
    expected = np.asarray(Image.open(STORED_SAMPLE.with_suffix(".png")), int)
    assert np.abs(np.asarray(decompress(STORED_SAMPLE)) - expected).max() <= 1


@given(st.integers(0, 1400), st.integers(1, 255))
def test_corrupt_data_is_rejected(position, flip):
    file = bytearray(STORED_SAMPLE.read_bytes())
    file[position] ^= flip
    for damaged in (file, file[:position]):
        with pytest.raises(ps.ProdsysError):
            decompress(damaged)
    # With a valid checksum the damage reaches the parser, which may raise only ProdsysError.
    with ps.limits(pixels=100_000), contextlib.suppress(ps.ProdsysError):
        assert decompress(append_checksum(bytes(file[:-4]))).width > 0


def test_infeasible_arguments_are_rejected():
    with pytest.raises(ps.ProdsysError, match="needs at least"):
        compress(CAT, 10)
    with pytest.raises(ps.LimitError):
        decompress(STORED_SAMPLE, 1000)
    with pytest.raises(ps.ProdsysError, match="version 2"):
        decompress(append_checksum(b"PIFS\2" + STORED_SAMPLE.read_bytes()[5:-4]))


def test_compress_and_decompress_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CAT.save("cat.png")
    assert run_command(["compress", "cat.png", "-o", "cat.png"]) == 1
    assert run_command(["compress", "cat.png", "-o", "cat.pifs", "--bytes", "1500"]) == 0
    assert run_command(["decompress", "cat.pifs", "-o", "big.png", "--scale", "2"]) == 0
    assert Path("cat.pifs").stat().st_size <= 1500
    assert Image.open("big.png").size == (300, 202)
