"""PNG and PDF graphs, and the HTML and PDF reports, as other programs read them."""

import os
import re
import resource
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from harness.examples import write_example
from harness.messages import check_one_message, lines_about
from harness.paths import LATMAP
from harness.processes import Argument, latmap, run
from harness.svg import SVG

HOSTILE = [
    "</text></td><script>alert(1)</script>",
    "<span size='99999'>&amp</span>",
    '") Tj /JavaScript (\\',
    "Ελληνικά_кириллица",
    "efficient_fluff",
]
PICTURES = [("render", "png"), ("render", "pdf"), ("report", "pdf")]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("pictures")
    write_example(folder, "cpi")
    stacks = {
        "hostile": [";".join(["main", *HOSTILE, "unassigned_\u0378", "bell\x07"])],
        "long": [f"main;{'W' * 3000}{n};{'word ' * 600}n{n}" for n in range(12)],
        "deep": [";".join(f"f{depth}" for depth in range(1000))],
    }
    for name, lines in stacks.items():
        (folder / name).write_text("".join(f"{line} 10\n" for line in lines))
    return folder


def make(command: str, output: Path, *arguments: Argument) -> Path:
    assert not latmap(command, "-o", output, *arguments).stderr
    return output


def pdf_text(pdf: Path, mode: str = "-raw") -> str:
    result = run(["pdftotext", mode, pdf, "-"])
    assert not result.stderr
    return result.stdout


def sides(rect: ElementTree.Element) -> list[float]:
    return [float(rect.attrib[name]) for name in ("x", "y", "width", "height")]


@pytest.mark.parametrize("options", [[], ["--reverse", "--wakers", "--width", "900"]])
@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_pixels_have_the_places_and_colours_of_the_svg(
    inputs: Path, tmp_path: Path, kind: str, options: list[str]
) -> None:
    svg = ElementTree.fromstring(latmap("render", inputs / "cpi", *options).stdout)
    picture = make("render", tmp_path / f"graph.{kind}", inputs / "cpi", *options)
    if kind == "pdf":
        run(["pdftoppm", "-r", 96, "-png", "-singlefile", picture, tmp_path / "graph"])
    image = Image.open(tmp_path / "graph.png").convert("RGB")
    assert image.width == int(svg.attrib["width"])
    # Only the room for the controls differs.
    lift = int(svg.attrib["height"]) - image.height
    assert 0 < lift < 56

    checked = set()
    for frame in svg.iterfind(f"{SVG}g[@id='frames']/{SVG}g"):
        rects = frame.findall(f"{SVG}rect")
        edges = [sides(rect)[0] for rect in rects] + [sides(rects[0])[0] + sides(rects[0])[2]]
        for rect, left, right in zip(rects, edges, edges[1:], strict=False):
            if right - left < 7:
                continue
            # Inside the finding's outline.
            for x in (left + 3, right - 3):
                pixel = image.getpixel((int(x), int(sides(rect)[1]) - lift + 2))
                assert "#" + bytes(pixel).hex() == rect.get("fill"), frame.findtext(f"{SVG}title")
            checked.add(rect.get("fill"))
        if label := frame.findtext(f"{SVG}text"):
            x, y, _, height = map(int, sides(rects[0]))
            area = image.crop((x + 3, y - lift + 2, x + 4 + 6 * len(label), y - lift + height - 1))
            darkest, lightest = area.convert("L").getextrema()
            assert lightest - darkest > 50, label
    assert len(checked) >= 8


def test_the_pdf_has_every_word_of_the_svg(inputs: Path, tmp_path: Path) -> None:
    svg = ElementTree.fromstring(latmap("render", inputs / "cpi").stdout)
    words = pdf_text(make("render", tmp_path / "graph.pdf", inputs / "cpi")).split()
    for group in ("header", "frames"):
        for text in svg.iterfind(f"{SVG}g[@id='{group}']//{SVG}text"):
            assert set(str(text.text).split()) <= set(words)
    assert "chase_pointers" in words


@pytest.mark.parametrize("command", ["render", "report"])
def test_hostile_names_stay_text_in_a_pdf(inputs: Path, tmp_path: Path, command: str) -> None:
    text = pdf_text(make(command, tmp_path / "out.pdf", inputs / "hostile"))
    for name in [*HOSTILE, "unassigned_\\u0378", "bell\\x07"]:
        assert name in text


def test_a_hostile_title_stays_the_title(inputs: Path, tmp_path: Path) -> None:
    title = "a) /Author (é\\"
    pdf = make("render", tmp_path / "out.pdf", inputs / "cpi", "--title", title)
    facts = run(["pdfinfo", pdf]).stdout
    assert re.search(rf"^Title: +{re.escape(title)}$", facts, re.MULTILINE)
    assert not lines_about("^Author", facts)


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.attributes: list[tuple[str, str]] = []
        self.texts: list[str] = []
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.attributes += [(name, value or "") for name, value in attrs]

    def handle_data(self, data: str) -> None:
        self.texts.append(data)

    def values(self, attribute: str) -> list[str]:
        return [value for name, value in self.attributes if name == attribute]


def test_hostile_names_stay_text_in_html(inputs: Path, tmp_path: Path) -> None:
    page = Page(make("report", tmp_path / "report.html", inputs / "hostile"))
    assert set(HOSTILE) <= set(page.texts)
    assert "script" not in page.tags
    assert not page.values("size")


def test_html_stands_alone_and_its_links_lead_somewhere(inputs: Path, tmp_path: Path) -> None:
    report = make("report", tmp_path / "report.html", inputs / "cpi")
    page = Page(report)
    assert not re.search(r"url\(|@import|src=|https?:", report.read_text())
    assert re.search(r'<li>[^<]+<a href="#', report.read_text())
    assert len(set(page.values("id"))) == len(page.values("id"))
    assert {link.removeprefix("#") for link in page.values("href")} <= set(page.values("id"))
    assert {"chart", "graph", "bar", "cards"} <= set(page.values("class"))


def test_the_chart_reads_true_against_its_axis(inputs: Path) -> None:
    html = latmap("report", inputs / "cpi", "-f", "html").stdout
    chart = ElementTree.fromstring(re.findall(r'<svg class="chart".*?</svg>', html, re.DOTALL)[0])
    *_, top_tick = chart.iterfind("text[@class='grid end']")
    lines = [sides(line)[1] for line in chart.iterfind("rect[@class='grid'][@height='1']")]
    cores_per_pixel = float(str(top_tick.text)) / (lines[0] - lines[-1])
    heights = [sides(column)[3] for column in chart.iterfind("rect[@class='column']")]
    assert len(heights) == 10
    assert sum(heights) * cores_per_pixel == pytest.approx(7, rel=0.01)  # seconds of running


def test_the_pdf_report_says_what_the_html_says(inputs: Path, tmp_path: Path) -> None:
    html = make("report", tmp_path / "report.html", inputs / "cpi")
    pdf = make("report", tmp_path / "report.pdf", inputs / "cpi")
    pages = pdf_text(pdf).split("\f")[:-1]
    for number, page in enumerate(pages, 1):
        assert f"Page {number} of {len(pages)}" in page
    assert "chase_pointers" in pages[-1]
    assert "(A4)" in run(["pdfinfo", pdf]).stdout

    squeezed = "".join("".join(pages).split())
    pieces = re.findall(r"<(?:li|td|h2|p|b)\b[^>]*>([^<]+)", html.read_text())
    assert len(pieces) > 100
    for piece in pieces:
        assert "".join(unescape(piece).split()) in squeezed

    outline = run(["pdftohtml", "-xml", "-stdout", "-i", pdf]).stdout
    items = re.findall(r'<item page="(\d+)">(.*?)</item>', outline)
    assert [heading for _, heading in items] == re.findall("<h2>(.*?)</h2>", html.read_text())
    for number, heading in items:
        # The footer and at least two lines follow it.
        assert heading in pages[int(number) - 1].splitlines()[:-3]


def test_a_long_table_repeats_its_headings(inputs: Path, tmp_path: Path) -> None:
    copies = [tmp_path / f"host{number}.data" for number in range(70)]
    for copy in copies:
        copy.write_bytes((inputs / "cpi").read_bytes())
    pages = pdf_text(make("report", tmp_path / "report.pdf", *copies)).split("\f")
    last = next(page for page in pages[1:] if re.search(r"^70 ", page, re.MULTILINE))
    assert not re.search(r"host0\.data", last)
    assert last.splitlines()[0] in pages[pages.index(last) - 1].splitlines()


@pytest.mark.parametrize("name", ["long", "deep"])
def test_no_word_leaves_the_margins_or_covers_another(
    inputs: Path, tmp_path: Path, name: str
) -> None:
    listing = pdf_text(make("report", tmp_path / "report.pdf", inputs / name), "-bbox")
    pages = list(ElementTree.fromstring(listing).iterfind(".//{*}page"))
    assert len(pages) > 1
    for page in pages:
        width, height = float(page.attrib["width"]), float(page.attrib["height"])
        boxes = sorted(
            [float(word.attrib[side]) for side in ("yMin", "yMax", "xMin", "xMax")] for word in page
        )
        for index, (top, bottom, left, right) in enumerate(boxes):
            assert min(left, top, width - right) > 40
            assert bottom < height - 24
            for next_top, _, next_left, next_right in boxes[index + 1 : index + 40]:
                assert next_top > bottom - 1 or min(right, next_right) - max(left, next_left) < 1


@pytest.mark.parametrize(("name", "width"), [("cpi", 32768), ("deep", 20000)])
def test_too_large_a_png_is_refused_and_a_pdf_shrinks(
    inputs: Path, tmp_path: Path, name: str, width: int
) -> None:
    old = tmp_path / "old.png"
    old.write_text("old")
    result = latmap("render", inputs / name, "--width", width, "-o", old, status=1)
    check_one_message(result, f"{width} by .* pixels.*--width.*SVG or PDF")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    pdf = make("render", tmp_path / "wide.pdf", inputs / name, "--width", width)
    assert re.search(r"Page size: +14400 x", run(["pdfinfo", pdf]).stdout)


@pytest.mark.parametrize(("command", "kind"), PICTURES)
def test_a_failed_write_leaves_no_file(
    inputs: Path, tmp_path: Path, command: str, kind: str
) -> None:
    def limit_size() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    output = tmp_path / f"out.{kind}"
    result = latmap(command, inputs / "cpi", "-o", output, status=1, preexec_fn=limit_size)
    check_one_message(result, "cannot write")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("package", ["libpangocairo-1.0-0", "fonts-dejavu-core"])
def test_what_is_missing_is_named(inputs: Path, tmp_path: Path, package: str) -> None:
    if package.startswith("lib"):
        (tmp_path / "libpangocairo-1.0.so.0").touch()
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    else:
        (tmp_path / "fonts.conf").write_text("<fontconfig/>")
        environment = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    for command, kind in PICTURES:
        result = latmap(command, inputs / "cpi", "-f", kind, status=1, env=environment)
        check_one_message(result, f"install {package}")
    assert "</html>" in latmap("report", inputs / "cpi", "-f", "html", env=environment).stdout
    doctor = latmap("doctor", status=None, env=environment).stdout
    assert re.search(rf"pictures +missing.*\n +why: .*\n +fix: install {package}", doctor)


def test_the_program_does_not_link_the_drawing_libraries() -> None:
    libraries = run(["ldd", LATMAP]).stdout
    assert "libc.so" in libraries
    assert not lines_about("cairo|pango|glib|X11|fontconfig", libraries)
