from support.markup import HOSTILE, HOSTILE_SHOWN, Parsed

from attnproof.verify.report.blocks import Cell, Facts, Paragraph, Picture, Section, Table
from attnproof.verify.report.figures import new_figure, svg
from attnproof.verify.report.page import write_page


def test_text_stays_text_in_every_block_and_figure(tmp_path):
    figure = new_figure()
    axes = figure.subplots()
    axes.semilogy([1, 2], [1e-9, 1e9], label=HOSTILE)
    axes.set(title=HOSTILE, xlabel="$x$")
    axes.legend()
    blocks = [
        Table(HOSTILE, [HOSTILE], [[Cell(HOSTILE, hint=HOSTILE)]]),
        Section(HOSTILE, [Facts([(HOSTILE, HOSTILE)]), Paragraph(HOSTILE)]),
        Picture("plot", svg(figure)),
    ]
    write_page(tmp_path / "page.html", HOSTILE, blocks)
    page = Parsed((tmp_path / "page.html").read_text())
    assert "script" not in page.tags
    assert page.texts.count(HOSTILE_SHOWN) == 11
    assert ("title", HOSTILE_SHOWN) in page.attributes
    assert "$x$" in page.texts
    assert any(text.startswith("10⁻") for text in page.texts)
