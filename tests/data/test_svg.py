import base64
import io
import sys

import numpy as np
import pytest
from PIL import Image

from egg_icc import Config
from egg_icc.data.readers import picture_files, svg
from egg_icc.data.readers.picture_files import named_pictures, open_picture
from egg_icc.games.reference.training import items_of

NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
RED, WHITE = (255, 0, 0), (255, 255, 255)


def drawing(path, body, size='viewBox="0 0 100 50"', head=""):
    path.write_text(f"{head}<svg {NAMESPACES} {size}>{body}</svg>")
    return path


def embedded(side):
    Image.new("RGB", (side, side), RED).save(content := io.BytesIO(), "PNG")
    link = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<image width="50" height="50" xlink:href="{link}"/>'


@pytest.mark.parametrize(
    "options",
    [
        {"body": '<rect width="50" height="50" fill="red"/>'},
        {"body": '<rect width="50%" height="100%" fill="red"/>', "size": 'width="2000000" height="1000000"'},
        {"body": '<defs><rect id="r" width="50" height="50" fill="red"/></defs><use xlink:href="#r"/>'},
        {"body": '<rect width="50" height="50" fill="&c;"/>', "head": '<!DOCTYPE svg [<!ENTITY c "red">]>'},
        {"body": embedded(4)},
    ],
    ids=["plain", "huge", "reused part", "entity", "embedded picture"],
)
def test_a_drawing_is_rendered_on_white_at_the_size_that_is_needed(tmp_path, options):
    picture = open_picture(drawing(tmp_path / "a.SVG", **options), 32)
    assert (picture.size, picture.getpixel((16, 16)), picture.getpixel((48, 16))) == ((64, 32), RED, WHITE)


def test_text_is_drawn(tmp_path):
    path = drawing(tmp_path / "a.svg", '<text y="40" font-size="40" font-family="Arial">Ab</text>')
    assert np.asarray(open_picture(path, 32)).min() == 0


@pytest.mark.parametrize("tag", ["image", "feImage", "use"])
@pytest.mark.parametrize("link", ["other.png", "{}/other.png", "file://{}/other.png", "#/../other.png", "data:,<svg/>"])
def test_a_link_to_another_file_is_refused(tmp_path, tag, link):
    Image.new("RGB", (4, 4), RED).save(tmp_path / "other.png")
    link = link.format(tmp_path).replace("<", "&lt;")
    with pytest.raises(ValueError, match="which is never opened"):
        open_picture(drawing(tmp_path / "a.svg", f'<{tag} width="50" height="50" href="{link}"/>'), 32)


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "part.xml").write_text('<rect width="50" height="50"/>')
    head = f'<!DOCTYPE svg [<!ENTITY part SYSTEM "{(tmp_path / "part.xml").as_uri()}">]>'
    with pytest.raises(ValueError, match="External"):
        open_picture(drawing(tmp_path / "a.svg", "&part;", head=head), 32)


def test_the_limit_on_pixels_holds_for_an_embedded_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(picture_files, "_MAX_PIXELS", 5000)
    with pytest.raises(ValueError, match="holds a picture of more than 5,000 pixels"):
        open_picture(drawing(tmp_path / "a.svg", embedded(100)), 32)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not limit a process's memory")
def test_a_drawing_that_needs_too_much_memory_is_refused(tmp_path):
    tile = '<pattern id="p" width="50000" height="50000" patternUnits="userSpaceOnUse"><circle r="9"/></pattern>'
    with pytest.raises(ValueError, match="more than 1 GB"):
        open_picture(drawing(tmp_path / "a.svg", f'{tile}<rect width="99" height="50" fill="url(#p)"/>'), 32)


def test_drawings_are_items_and_targets_and_a_broken_one_is_named(small_resnet, tmp_path, capsys):
    for number in range(6):
        drawing(tmp_path / f"shape-{number}.svg", f'<circle cx="50" cy="25" r="{4 + 4 * number}"/>')
    (tmp_path / "broken.svg").write_text("<svg")
    items = items_of(Config(dataset=tmp_path, encoder=small_resnet, context_size=2, quiet=True).resolved())
    assert len(items.all.vectors.unique(dim=0)) == 6 and "not well-formed" in capsys.readouterr().err
    assert named_pictures(tmp_path, ["Shape-1"], "the game") == {"Shape-1": tmp_path / "shape-1.svg"}


def test_one_process_draws_many_pictures_and_a_failure_spoils_no_other(tmp_path, monkeypatch):
    good, started, start = drawing(tmp_path / "a.svg", '<rect width="50" height="50" fill="red"/>'), [], svg._Renderer
    monkeypatch.setattr(svg, "_Renderer", lambda: started.append(1) or start())
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="takes more than 0 seconds"):
        patch.setattr(svg, "MAX_SECONDS", 0)
        open_picture(good, 2000)
    started.clear()
    assert [open_picture(good, side).getpixel((1, 1)) for side in range(8, 16)] == [RED] * 8 and len(started) == 1
    with pytest.raises(ValueError, match="cannot be drawn"):
        open_picture(drawing(tmp_path / "b.svg", "", 'width="0" height="0"'), 8)
    assert open_picture(good, 8).size == (16, 8)
