from functools import partial

import pytest

pytest.importorskip("lightning")

from benchmarks import networks
from trainer.networks import NETWORKS


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(networks, "SIMULATED_FRAMES", {"train": 8, "test": 4})
    monkeypatch.setitem(NETWORKS, networks.STUDENT, partial(NETWORKS["dncnn"], width=8, layers=4))
    monkeypatch.chdir(tmp_path)

    def call(words, code=0):
        monkeypatch.setattr("sys.argv", ["networks.py", *f"{words} -o out --rivals".split()])
        assert networks.main() == code
        return "".join(capsys.readouterr())

    return call


def test_it_trains_first_and_times_later_without_training_again(compare, tmp_path):
    assert "Latency" not in compare("--minutes 0.01 --no-timing")
    made = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/*/*")}
    printed = compare("--minutes 0.01 --seconds 0.01")
    assert made == {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/*/*")}
    report = (tmp_path / "out/networks.md").read_text("utf-8")
    assert report in printed and (tmp_path / "out/networks.png").read_bytes().startswith(b"\x89PNG")
    header, _, *rows = (line[2:-2].split(" | ") for line in report.splitlines() if line.startswith("|"))
    noisy, *methods = (dict(zip(header, row, strict=True)) for row in rows)
    assert [row["Method"].split()[0] for row in methods] == ["blur", networks.STUDENT]
    for row in methods:
        assert float(row["PSNR, dB"]) > float(noisy["PSNR, dB"]) + 1 and row["Latency, ms"]
    assert "other settings" in compare("--minutes 0.02", code=2)


def test_it_will_not_score_on_training_frames(compare, tmp_path):
    networks.simulate(tmp_path)
    assert "shares frames" in compare("train train", code=2)
    assert not (tmp_path / "out").exists()
