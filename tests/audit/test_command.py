import re
import shutil
import tracemalloc

import cv2
import h5py
import numpy as np
import onnx
import pytest
import tifffile

from edge import Denoiser
from edge.audit.run import audit, check_outputs
from edge.graph.metadata import KEY, ModelInfo
from edge.measures.regions import tissue_mask
from firmware_bridge.client import Client
from firmware_bridge.errors import UserError
from firmware_bridge.frames import to_unit
from firmware_bridge.simulator import Optics, SimulatedSkin
from firmware_bridge.source import content_hash
from tests.bridge.servers import serving
from tests.scenes import sweep

NAME = "model.onnx"


def values(figures):
    return {name: figure["value"] for name, figure in figures.items() if "value" in figure}


def read(path, name="repeats"):
    with h5py.File(path) as file:
        return file[name][:]


def described(model_path, folder, **facts):
    model, info = onnx.load(model_path), ModelInfo("trained", **facts)
    onnx.helper.set_model_props(model, {KEY: info.to_json()})
    onnx.save(model, folder / NAME)
    return folder / NAME


def worth(results):
    return results["engines"][NAME]["headline"]["repeats_worth"]["value"]


def true_worth(model, frames, cleans):
    tissue = np.array([tissue_mask(clean) for clean in cleans])
    with Denoiser(model) as denoise:
        return np.square(frames - cleans)[tissue].sum() / np.square(denoise(frames) - cleans)[tissue].sum()


@pytest.fixture(scope="module")
def results(evaluate, clinic, box_blur):
    return evaluate(clinic, "--engine", box_blur)


def test_figures_are_those_of_scikit_image(results, scan, box_blur):
    metrics = pytest.importorskip("skimage.metrics")
    repeats = read(scan)
    with Denoiser(box_blur) as denoise:
        outputs = denoise(repeats[0]).astype(float)
    found = values(results["methods"][NAME]["by_subject"]["bo"])
    for suffix, truths in (("", repeats.mean(axis=0)), ("_left_out", repeats[1:].mean(axis=0))):
        for name, measure in (
            ("psnr{}_db", metrics.peak_signal_noise_ratio),
            ("ssim{}", metrics.structural_similarity),
        ):
            expected = np.mean([measure(*pair, data_range=255) for pair in zip(truths, outputs, strict=True)])
            assert found[name.format(suffix)] == pytest.approx(expected, abs=1e-4)


def test_baselines_subjects_and_sites(results):
    methods = results["methods"]
    for count, name in enumerate(["input", "average of 2", "average of 3", "average of 4"], 1):
        assert methods[name]["overall"]["repeats_worth"]["value"] == pytest.approx(count, rel=0.05)
        assert methods[name]["overall"]["sharpness"]["value"] == pytest.approx(1, abs=0.05)
    blur, paper_blur = (values(methods[name]["overall"]) for name in ("blur", "blur for PSNR"))
    assert blur["over_blur_db"] == 0
    own = values(methods[NAME]["overall"])
    assert own["over_blur_db"] == pytest.approx(own["psnr_strict_db"] - blur["psnr_strict_db"])
    assert paper_blur["psnr_db"] > blur["psnr_db"]
    assert list(methods[NAME]["by_subject"]) == ["ann", "bo", "cy"]
    arm, cheek = (methods[NAME]["by_site"][site]["psnr_db"] for site in ("arm", "cheek"))
    assert arm["low"] < arm["value"] < arm["high"]
    assert cheek["low"] is None
    assert None not in values(methods[NAME]["overall"]).values()


def test_only_unseen_subjects_are_judged(evaluate, clinic, box_blur, tmp_path):
    model = described(box_blur, tmp_path, seen=[content_hash(read(clinic / "ann-cheek.h5")[0, 1])])
    other, page = shutil.copy(box_blur, tmp_path / "other.onnx"), tmp_path / "audit.html"
    results = evaluate(clinic, "--engine", model, "--engine", other, "--min-gain=-9", "--html", page)
    engine, by_subject = results["engines"][NAME], results["methods"][NAME]["by_subject"]
    assert (engine["subjects"], engine["seen_subjects"], engine["passed"]) == (["bo", "cy"], ["ann"], True)
    unseen_db = np.mean([by_subject[subject]["psnr_db"]["value"] for subject in ("bo", "cy")])
    assert engine["headline"]["psnr_db"]["value"] == pytest.approx(unseen_db)
    assert not any("ann" in place for place in results["data"]["sample"])
    assert {place[:2] for place in results["data"]["planted"]} == {"bo", "cy"}
    assert results["engines"]["other.onnx"]["headline"] == engine["headline"]
    assert set(re.findall(r"(?:Best|Median|Worst): (\w+)", page.read_text())) <= {"bo", "cy"}

    engine = evaluate(clinic / "ann-cheek.h5", "--engine", model, "--min-gain=-9")["engines"][NAME]
    assert (engine["subjects"], engine["verdict"], engine["passed"]) == ([], "not measured", False)
    assert engine["headline"]["repeats_worth"]["value"] is None


def test_one_repeat_with_a_stored_truth(evaluate, scan, write_scan, box_blur, tmp_path, capsys):
    path = write_scan(tmp_path / "pair.h5", read(scan)[:1], read(scan, "truth"))
    results = evaluate(path, "--engine", box_blur, "--min-gain=-9")
    figures = values(results["methods"][NAME]["overall"])
    assert results["passed"]
    assert figures["psnr_left_out_db"] is figures["repeats_worth"] is None
    assert figures["psnr_strict_db"] == figures["psnr_tissue_db"]
    assert results["methods"]["average of 2"]["overall"]["psnr_db"]["value"] is None
    assert "not available" in capsys.readouterr().out


def test_frames_without_a_truth_are_counted_and_passed_over(
    evaluate, simulate, write_scan, passthrough, tmp_path
):
    repeats = simulate(frames=3)
    repeats[:, 1] = 0
    results = evaluate(write_scan(tmp_path / "raw.h5", repeats), "--engine", passthrough)
    assert (results["data"]["frames"], results["data"]["skipped_frames"]) == (2, 1)
    assert results["data"]["sample"] == ["raw.h5, frame 0"]
    assert values(results["methods"][NAME]["overall"]) == pytest.approx(
        values(results["methods"]["input"]["overall"])
    )


@pytest.mark.parametrize("noise", [0, 20])
@pytest.mark.parametrize("stored", [True, False])
def test_nothing_to_measure_neither_passes_nor_fails(evaluate, write_scan, box_blur, tmp_path, noise, stored):
    repeats = np.random.default_rng(0).normal(90, noise, (6, 1, 16, 16)).astype(np.uint8)
    path = write_scan(tmp_path / "empty.h5", repeats, repeats.mean(axis=0) if stored else None)
    results = evaluate(path, "--engine", box_blur, "--min-gain=-99", "--html", tmp_path / "empty.html")
    assert not results["passed"]
    page = (tmp_path / "empty.html").read_text()
    assert "Could not be measured" in page and "Failed" not in page


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_pixel_types_score_alike(evaluate, simulate, write_aligned, box_blur, results, tmp_path, dtype):
    path = write_aligned(tmp_path / "other.h5", simulate(2, dtype=dtype))
    found = evaluate(path, "--engine", box_blur)["methods"][NAME]["overall"]
    for name in ("psnr_db", "ssim", "repeats_worth"):
        assert found[name]["value"] == pytest.approx(
            results["methods"][NAME]["by_subject"]["bo"][name]["value"], rel=0.02
        )


@pytest.mark.parametrize(
    "case", ["marked", "input", "all repeats", "truth", "truth is `denoised`", "truth is input"]
)
def test_denoised_frames_are_refused(evaluate, scan, write_scan, box_blur, tmp_path, case):
    repeats, truth, path = read(scan), read(scan, "truth"), tmp_path / "bad.h5"
    with Denoiser(box_blur) as denoise:
        clean = denoise(repeats[0])
    heavy = np.array([[cv2.GaussianBlur(frame, (0, 0), 2.5) for frame in repeat] for repeat in repeats])
    arrays = {
        "marked": (repeats, truth),
        "input": (np.array([clean, *repeats[1:]]), truth),
        "all repeats": (heavy, None),
        "truth": (repeats, clean),
        "truth is `denoised`": (repeats, heavy[0]),
        "truth is input": (repeats[:1], repeats[0]),
    }
    write_scan(path, *arrays[case], denoised_by="a-model" * (case == "marked"))
    if "`" in case:
        with h5py.File(path, "a") as file:
            file["denoised"] = heavy[0]
    with pytest.raises(UserError, match=r"denoised|same picture"):
        evaluate(path, "--engine", box_blur)


def test_bad_options_lose_nothing(evaluate, scan, passthrough, box_blur, tmp_path):
    before = scan.read_bytes()
    for words, cause in [
        (["--html", scan], "is an input"),
        (["--json", tmp_path / "a", "--html", tmp_path / "a"], "same file"),
        (["--signal", "0:999,0:9"], "does not fit"),
        (["--reference", box_blur], "no engine runs"),
    ]:
        with pytest.raises(UserError, match=cause):
            evaluate(scan, "--engine", passthrough, *words)
    assert scan.read_bytes() == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", ["--json", "--html"])
def test_a_report_replaces_only_an_earlier_report(scan, passthrough, tmp_path, option):
    output = shutil.copy(scan, tmp_path / "another scan.h5")
    with pytest.raises(UserError, match="--replace"):
        audit([scan], [passthrough], **{option[2:]: output})
    assert output.read_bytes() == scan.read_bytes()
    audit([scan], [passthrough], sample=1, replace=True, **{option[2:]: output})
    check_outputs([], **{option[2:]: output})


def test_volumes_with_one_repeat_are_audited_as_they_are(evaluate, box_blur, tmp_path, capsys):
    frames, cleans = sweep(5)
    tifffile.imwrite(tmp_path / "sweep.tif", frames, photometric="minisblack")
    np.save(tmp_path / "still.npy", sweep(3, step=0)[0])
    results = evaluate(tmp_path / "sweep.tif", tmp_path / "still.npy", "--engine", box_blur)
    said = capsys.readouterr().out
    assert "For 5 frames with one repeat, aligned neighbouring frames serve as the truth" in said
    assert re.search("Left out: .*still.npy.*still probe", said)
    assert worth(results) == pytest.approx(true_worth(box_blur, to_unit(frames), cleans), rel=0.15)
    with pytest.raises(UserError, match="still probe"):
        evaluate(tmp_path / "still.npy", "--engine", box_blur)


def test_a_recording_with_one_repeat_is_audited_as_it_is(evaluate, box_blur, tmp_path):
    with serving(box_blur, "--record", tmp_path / "recordings") as server, Client(server.address) as client:
        for frame in sweep(3)[0]:
            client.denoise(frame)
    results = evaluate(tmp_path / "recordings", "--engine", box_blur)
    assert results["data"]["frames_from_neighbours"] == 3
    assert worth(results) > 5


@pytest.mark.parametrize(("repeats", "correlation"), [(6, 0), (2, 0), (6, 0.3)])
def test_worth_is_true_or_said_to_be_understated(
    evaluate, write_aligned, box_blur, tmp_path, repeats, correlation
):
    looks = SimulatedSkin((200, 400), optics=Optics(repeat_correlation=correlation)).scan(repeats=repeats)
    results = evaluate(write_aligned(tmp_path / "a.h5", looks.repeats[:, None]), "--engine", box_blur)
    share = worth(results) / true_worth(box_blur, looks.repeats[:1], [looks.clean])
    assert share < 0.8 if correlation else share == pytest.approx(1, abs=0.1)
    assert any("understated" in note for note in results["notes"]) == bool(correlation)


def test_regions_given_by_the_user(evaluate, scan, passthrough):
    results = evaluate(scan, "--engine", passthrough, "--signal", "60:80,10:90", "--background", "0:8,0:50")
    signal = read(scan)[0, :, 60:80, 10:90]
    enl = np.mean(signal.mean(axis=(1, 2)) ** 2 / signal.var(axis=(1, 2)))
    assert results["methods"]["input"]["overall"]["enl"]["value"] == pytest.approx(enl, rel=1e-4)


def test_a_server_scores_as_its_engine_does(evaluate, scan, box_blur):
    with serving(box_blur) as server:
        results = evaluate(scan, "--engine", box_blur, "--engine", server.address)
        alone = evaluate(scan, "--engine", server.address)["engines"][server.address]
        named = evaluate(scan, "--engine", server.address, "--reference", box_blur)["engines"][server.address]
    assert results["methods"][server.address] == results["methods"][NAME]
    assert results["engines"][server.address] | {"blur": "blur"} == results["engines"][NAME]
    assert alone["against_float"] is None
    assert named["against_float"] == results["engines"][NAME]["against_float"]


def test_the_cost_of_quantization_names_the_worst_frame(
    evaluate, simulate, write_aligned, make_model, tmp_path
):
    saturating = make_model(
        "scale = Constant<value_float=0.005>() zero = Constant<value=int8 {0}>() "
        "q = QuantizeLinear(frames, scale, zero) dq = DequantizeLinear(q, scale, zero) clean = Identity(dq)"
    )
    repeats = simulate(frames=3) // 2
    repeats[:, 1] += 120
    path = write_aligned(tmp_path / "bright.h5", repeats)
    assert evaluate(path, "--engine", saturating)["engines"][NAME]["against_float"] is None  # foreign
    ours = described(saturating, tmp_path, variant="toy")
    cost = evaluate(path, "--engine", ours, "--sample", 3)["engines"][NAME]["against_float"]
    assert cost["psnr_lost_db"] > 0.2
    assert cost["worst_frame"] == "bright.h5, frame 1"
    assert cost["worst_psnr_db"] < 35 < cost["psnr_db"]


def test_signal_levels(evaluate, simulate, write_aligned, make_model, tmp_path):
    for signal_db in (10, 20, 30):
        write_aligned(
            tmp_path / f"{signal_db}.h5", simulate(frames=1, signal_db=signal_db), site=f"{signal_db} dB"
        )
    blind_when_bright = make_model("top = Constant<value_float=0.55>() clean = Min(frames, top)")
    results = evaluate(tmp_path, "--engine", blind_when_bright)
    by_shift = {
        name: [row["psnr_strict_db"]["value"] for row in rows]
        for name, rows in results["signal_levels"].items()
    }
    assert len(by_shift["input"]) == 5
    assert np.ptp(by_shift["input"]) < 1
    assert by_shift[NAME][0] > by_shift[NAME][-1] + 1
    weak, _, strong = (
        site["psnr_strict_db"]["value"] for site in results["methods"][NAME]["by_site"].values()
    )
    assert weak > strong + 1


@pytest.mark.parametrize("name", ["nlm", "wiener", "bm3d"])
def test_classical_baselines(evaluate, simulate, write_aligned, passthrough, tmp_path, capsys, name):
    if name == "bm3d":
        pytest.importorskip("bm3d")
    path = write_aligned(tmp_path / "small.h5", simulate(frames=1, shape=(64, 48)))
    sample = evaluate(path, "--engine", passthrough, "--baseline", name)["sample"]
    assert sample[name]["psnr_strict_db"]["value"] > sample["input"]["psnr_strict_db"]["value"] + 2
    assert f"\n{name} " in capsys.readouterr().out


def test_memory_does_not_grow_with_the_frames(evaluate, simulate, write_aligned, passthrough, tmp_path):
    peaks = []
    for copies in (2, 20):
        path = write_aligned(tmp_path / f"{copies}.h5", simulate().repeat(copies, axis=1))
        tracemalloc.start()
        evaluate(path, "--engine", passthrough)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 36 * 128 * 160 / 2  # half a byte for each further pixel of one repeat


def test_engines_with_one_file_name_stay_apart(evaluate, scan, passthrough, box_blur, tmp_path):
    third = shutil.copy(box_blur, tmp_path / "third.onnx")
    results = evaluate(scan, "--engine", passthrough, "--engine", box_blur, "--engine", third)
    assert list(results["engines"]) == [str(passthrough), str(box_blur), "third.onnx"]
