import cv2
import numpy as np
import pytest

from edge.audit import gate, wording
from edge.audit.blurs import Blur
from edge.audit.cautions import about_small_features
from edge.audit.contenders import Contender
from edge.audit.dataset import survey
from edge.audit.measure import Measurements
from edge.audit.results import results
from edge.audit.terminal import summary
from edge.graph.metadata import ModelInfo
from edge.measures.planting import Feature, plant
from edge.measures.regions import Patches
from firmware_bridge.frames import from_unit, to_unit

MEDIUM = Blur(1.5, 1.5)
ENGINES = {
    "idle": lambda frame: frame,
    "heavy blur": Blur(5, 5),
    "blur": MEDIUM,
    "box": lambda frame: cv2.blur(frame, (5, 5)),
    "grainy blur": Blur(2, 2, 0.3),
    "inventor": lambda frame: plant(MEDIUM(frame), Feature(), [(80, 60), (100, 120)]),
}


@pytest.fixture(scope="module")
def judged(clinic):
    def contender(name, apply):
        def run(frame):
            return from_unit(apply(to_unit(frame)), np.uint8)

        return Contender(f"{name}.onnx", ModelInfo(name), "NumPy", "CPU", 0, run)

    scans = survey([clinic / "bo-arm.h5"], None, Patches()).usable
    engines = [contender(name, apply) for name, apply in ENGINES.items()]
    return results(Measurements(scans, engines, Patches(), [], 2), {}, [])


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("idle", {"--min-gain", "--max-grain"}),
        ("heavy blur", {"--min-gain", "--min-contrast"}),
        ("blur", {"--min-gain"}),
        ("box", {"--min-gain"}),
        ("grainy blur", {"--min-gain"}),
        ("inventor", {"--min-gain", "--max-spots"}),
    ],
)
def test_each_fault_fails_with_no_option_given(judged, name, faults):
    engine = judged["engines"][f"{name}.onnx"]
    assert engine["verdict"] == "failed"
    failed = {check["option"] for check in engine["checks"] if check["verdict"] == "failed"}
    assert failed - ({"--max-spots"} if name == "heavy blur" else set()) == faults


@pytest.mark.parametrize("name", ["heavy blur", "blur", "grainy blur"])
def test_each_engine_meets_a_blur_with_its_own_grain_and_lesions(judged, name):
    engine = judged["engines"][f"{name}.onnx"]
    own, blurs = engine["headline"], engine["beside"]["blur"]
    assert blurs["grain_kept"]["value"] == pytest.approx(own["grain_kept"]["value"], abs=0.02)
    assert blurs["lesion_kept"]["value"] > own["lesion_kept"]["value"] - 0.01


def test_the_summary_names_what_decided(judged):
    said = summary(judged)
    assert "Speckle kept: 100.0%, but it must be below 50.0%" in said
    assert "whether it saw them is unknown" in said
    assert "The blur keeps smaller features than heavy blur.onnx" in said
    assert not list(about_small_features({"idle": judged["engines"]["idle.onnx"]}))


@pytest.mark.parametrize("option", gate.RULES)
def test_each_limit_passes_fails_or_is_not_measured(option):
    def verdict(value):
        headline = {rule.figure: {"value": value} for rule in gate.RULES.values()}
        (check,) = (check for check in gate.check(headline, {option: 3}) if check["option"] == option)
        return check["verdict"]

    better, worse = (4, 2) if "min" in option else (2, 4)
    assert list(map(verdict, (better, 3, worse, None))) == ["passed", "failed", "failed", "not measured"]


def test_a_limit_that_cannot_be_measured_is_no_failure(run, scan, make_model):
    quantized_elsewhere = make_model(
        "scale = Constant<value_float=0.01>() zero = Constant<value=int8 {0}>() "
        "q = QuantizeLinear(frames, scale, zero) clean = DequantizeLinear(q, scale, zero)"
    )
    limits = ["--min-gain=-99", "--max-grain", 2, "--min-float-psnr", 40, "--sample", 1]
    said = run("edge-eval", scan, "--engine", quantized_elsewhere, *limits, code=1).stdout
    assert "NOT MEASURED" in said and "--reference" in said
    assert "FAIL" not in said and "Failed" not in said


def test_the_shipped_model_passes_on_simulated_repeats(evaluate, simulate, write_aligned, tmp_path):
    path = write_aligned(tmp_path / "skin.h5", simulate(seed=1001, frames=1, shape=(256, 384)))
    assert evaluate(path)["verdict"] == "passed"


def test_a_figure_never_reads_the_same_as_a_limit_that_it_misses():
    assert wording.shown("lesion_kept", 0.6998, apart_from=0.7) == "69.98%"
