import numpy as np
import onnx
import pytest
from PIL import Image

pytest.importorskip("torch")
from benchmarks import diagnosis


def test_no_patient_is_on_both_sides_of_a_split():
    labels = np.arange(80) % 4
    patients = np.random.default_rng(0).integers(0, 40, 80).astype(str)  # many are in two classes
    splits = [diagnosis.held_out(labels, patients, seed) for seed in range(5)]
    for test in splits:
        assert not set(patients[test]) & set(patients[~test])
        assert set(labels[test]) == {0, 1, 2, 3}
    assert len({test.tobytes() for test in splits}) == 5


def test_the_measures_match_a_worked_example():
    scores = diagnosis.measure(np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 1, 1]))
    assert scores / 100 == pytest.approx([4 / 6, 1.75 / 3, 2.6 / 3, (1 + 1 / 3) / 3, (6 / 7 + 0.5) / 3])


def test_it_learns_from_the_original_images_and_not_from_a_denoiser_that_erases_them(
    tmp_path, monkeypatch, capsys
):
    rng = np.random.default_rng(0)
    for number in range(40):
        name = "AB"[number % 2]
        pixels = rng.integers(0, 80, (64, rng.choice([64, 96])), np.uint8)
        pixels[20:40] += 150 if name == "B" else 0
        (tmp_path / name).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name / f"{name}-{number}-1.png")
    header = '<ir_version: 9, opset_import: ["" : 20]> erase (float[B,D,A] frames) => (float[B,D,A] clean)'
    onnx.save(onnx.parser.parse_model(header + "{ clean = Sub(frames, frames) }"), tmp_path / "erase.onnx")
    monkeypatch.chdir(tmp_path)
    words = "diagnosis.py . --engine erase.onnx --frame 64x64 --seeds 2 --epochs 40"
    monkeypatch.setattr("sys.argv", words.split())
    assert diagnosis.main() == 0
    said = capsys.readouterr().out
    assert "| Original | 100.0 ± 0.0 |" in said and "| Denoised | 50.0 ± 0.0 |" in said
