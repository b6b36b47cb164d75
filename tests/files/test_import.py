import tracemalloc

import numpy as np
import pytest
from PIL import Image

from firmware_bridge.commands.import_scan import main
from firmware_bridge.errors import UserError
from firmware_bridge.files import importing, inspection
from firmware_bridge.files.writers import Destination
from firmware_bridge.profile import Profile, load_profile
from firmware_bridge.readers import arrays
from firmware_bridge.readers.scans import Scan
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.source import ScanInfo
from tests.files.calling import call
from tests.files.samples import in_db, read_all, save_dicom, save_hdf5, save_npy, speckle

STACK = speckle(6, 20, 24, dtype=np.uint16)


def import_scan(paths, output, *others, replace=False):
    importing.import_scan(paths, Destination(output, replace=replace), *others)


def inspect(paths, profile, folder):
    inspection.inspect(paths, profile, Destination(folder))


def test_from_inspection_to_a_scan_file(tmp_path):
    save_npy(tmp_path / "lab.npy", in_db(STACK, 30, 70).transpose(1, 2, 0))
    words = [main, "lab.npy", "-o", "data/scan.h5", "--subject", "p01", "--site", "arm"]
    assert 'axes = ["depth", "aline", "frame"]' in call(*words, code=2)
    call(main, "--inspect", "lab.npy")
    assert Image.open(tmp_path / "lab-inspect/frame-0.png").size == (24, 20)
    call(*words, "--profile=lab-inspect/scanner.toml", "--repeats=2", "--repeat-order=volume")
    with Scan(tmp_path / "data/scan.h5") as scan:
        window = scan.info.window_db
        assert scan.info == ScanInfo("p01", "arm", window, profiled=True)
        np.testing.assert_allclose(in_db(scan.read(1, 2), *window), in_db(STACK[5], 30, 70), atol=0.001)
    made = [*tmp_path.glob("lab-inspect/*.png"), tmp_path / "data/scan.h5"]
    assert {path.stat().st_mode & 0o777 for path in made} == {0o600}


def test_a_file_to_each_repeat_in_a_shells_order(tmp_path):
    volumes = speckle(11, 2, 20, 24)
    files = sorted(save_npy(tmp_path / f"r{index}.npy", volume) for index, volume in enumerate(volumes))
    words = [main, *files, "-o", tmp_path / "scan.h5", "--subject", "p01"]
    assert "repeats = 11" in call(*words, code=2)
    call(*words, "--repeats", 11, "--repeat-order", "volume")
    np.testing.assert_array_equal(read_all(tmp_path / "scan.h5"), volumes)


def test_a_failed_import_leaves_the_old_output(tmp_path):
    stack = speckle(6, 20, 24, dtype=np.float32)
    stack[4, 2, 3] = np.nan
    lab, output = save_npy(tmp_path / "lab.npy", stack), tmp_path / "scan.h5"
    output.write_text("old")
    with pytest.raises(UserError, match="frame 4, has NaN at depth 2, A-line 3"):
        import_scan([lab], output, None, "p01", None, replace=True)
    with pytest.raises(UserError, match="100% above its white"):
        import_scan(
            [save_npy(lab, in_db(STACK, 30, 70))], output, Profile("db", (0, 1)), "p01", None, replace=True
        )
    assert (output.read_text(), set(tmp_path.iterdir())) == ("old", {lab, output})


def test_an_input_is_never_replaced(tmp_path):
    lab = save_hdf5(tmp_path / "lab.h5", volume=STACK)
    for given in (lab, tmp_path):
        with pytest.raises(UserError, match="is an input"):
            import_scan([given], lab, None, "p01", None)


def test_a_truth_is_kept_or_the_import_refused(tmp_path, write_scan):
    scan, output = write_scan(tmp_path / "a.h5", STACK[None], STACK / 2, site="arm"), tmp_path / "b.h5"
    import_scan([scan], output, None, "p02", None)
    with Scan(output) as copy:
        assert (copy.info.subject, copy.info.site) == ("p02", "arm")
        np.testing.assert_allclose(copy.read_truth(3), STACK[3] / 2 / 65535, atol=1e-6)
    with pytest.raises(UserError, match="with a truth already"):
        import_scan([scan, scan], output, Profile(repeats=1), "p02", None)


def test_no_patient_name_reaches_the_scan(tmp_path):
    import_scan([save_dicom(tmp_path / "Secret.dcm", STACK)], tmp_path / "scan.h5", None, "p01", None)
    assert b"Secret" not in (tmp_path / "scan.h5").read_bytes()


@pytest.mark.parametrize("order", "CF")
def test_memory_is_far_below_the_volumes_size(tmp_path, monkeypatch, order):
    monkeypatch.setattr(arrays, "SLAB_BYTES", 1 << 19)
    volume = np.full((200, 256, 256), 200, np.uint8, order)
    lab = save_npy(tmp_path / "lab.npy", volume)
    import_scan([save_npy(tmp_path / "warm.npy", STACK)], tmp_path / "warm.h5", None, "p01", None)
    tracemalloc.start()
    import_scan([lab], tmp_path / "scan.h5", Profile(axes=("frame", "depth", "aline")), "p01", None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < volume.nbytes / 4


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("<u2", 4095), (">u2", 65535), (">f4", 1)])
def test_inspection_guesses_a_headerless_layout(tmp_path, dtype, white):
    skin = SimulatedSkin((96, 160))
    frames = np.stack([skin.scan(position, 1).repeats[0] for position in range(5)])
    (frames * white).astype(dtype).transpose(0, 2, 1).tofile(tmp_path / "lab.raw")
    inspect([tmp_path / "lab.raw"], Profile(), tmp_path)
    read = read_all(tmp_path / "lab.raw", (tmp_path / "scanner.toml").read_text())[0]
    np.testing.assert_allclose(read / read.max(), frames / frames.max(), atol=0.01)


def test_inspection_keeps_an_edited_draft(tmp_path):
    lab = save_npy(tmp_path / "lab.npy", STACK >> 4)
    (tmp_path / "scanner.toml").write_text("bits = 14")
    inspect([lab], Profile(), tmp_path)
    assert [load_profile(tmp_path / name).bits for name in ("scanner.toml", "scanner-2.toml")] == [14, 12]
