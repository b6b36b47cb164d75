import re
import shutil

import pytest

from tests.browser import browser, page  # noqa: F401

HOSTILE = "<script>x=1</script>"


@pytest.fixture(scope="module")
def report(tmp_path_factory, evaluate, simulate, write_aligned, box_blur):
    folder = tmp_path_factory.mktemp("page")
    write_aligned(
        folder / "<img src=x>.h5", simulate(), subject=HOSTILE, site="Wange & Stirn ü", pixel_um=(5, 10)
    )
    engine = shutil.copy(box_blur, folder / "$\\frac$ <b>.onnx")
    evaluate(folder, "--engine", engine, "--html", folder / "audit.html", "--min-gain=-9")
    return folder / "audit.html"


@pytest.fixture
def opened(page, report):  # noqa: F811
    page.goto(report.as_uri())
    return page


def printed_pages(opened):
    opened.evaluate("document.querySelectorAll('section:not(#sheet)').forEach(section => section.remove())")
    return [len(re.findall(rb"/Type /Page\b", opened.pdf(format=paper))) for paper in ("A4", "Letter")]


def test_the_sheet_is_one_page_in_plain_words(opened, report):
    text = opened.inner_text("#sheet")
    for words in (
        "Passed",
        "averaged repeats",
        "µm",
        "above -9.00 dB",
        "above 70.0%",
        "higher",
        "a blurred one",
        "only 2 frames of one person",
        "no clinical validation",
        "-foreign",
        "Wange & Stirn ü",
    ):
        assert words in text
    assert "PSNR" not in text
    assert printed_pages(opened) == [1, 1]
    assert report.stat().st_mode & 0o077 == 0


def test_collapsed_tables_print(opened):
    def pages():
        return len(re.findall(rb"/Type /Page\b", opened.pdf()))

    with_tables = pages()
    opened.evaluate("document.querySelectorAll('details').forEach(part => part.remove())")
    assert with_tables > pages()


def test_the_sheet_holds_three_engines(page, evaluate, scan, box_blur, tmp_path):  # noqa: F811
    engines = [f"--engine={shutil.copy(box_blur, tmp_path / f'candidate_{n}.onnx')}" for n in range(3)]
    evaluate(scan, *engines, "--html", tmp_path / "audit.html")
    page.goto((tmp_path / "audit.html").as_uri())
    assert printed_pages(page) == [1, 1]


def test_names_stay_text_and_every_picture_is_inside(opened):
    assert HOSTILE in opened.inner_text("#sheet")
    assert opened.evaluate("[window.x, document.scripts.length]") == [None, 1]
    pictures = opened.evaluate(
        "[...document.images].map(i => i.src.startsWith('data:') && i.naturalWidth > 0)"
    )
    assert pictures == [True] * (3 + 2 + 3 * 4)


def test_the_slider_moves_the_boundary(opened):
    slider = opened.locator(".slider").first
    slider.click(position={"x": 0.9 * slider.bounding_box()["width"], "y": 20})
    clip = slider.locator("img").last.evaluate("image => getComputedStyle(image).clipPath")
    assert 85 <= int(re.search(r"(\d+)%", clip)[1]) <= 95
