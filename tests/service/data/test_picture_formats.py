"""Pictures as people save them: other formats, deep pixels, large metadata, and names in other scripts."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from riskmin.service.data.formats import PICTURE_ENDINGS
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from tests.service.data.test_images import GREY, PIXELS, PNG, codes, pixels
from tests.support.needs import needs
from tests.support.pictures import saved, zipped

LOSSLESS = {"WEBP": {"lossless": True}} | {
    name: {} for name in ("BMP", "TIFF", "JPEG2000", "PPM", "PCX", "QOI", "SGI", "TGA", "GIF")
}
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"


@pytest.mark.parametrize("format", [*LOSSLESS, "AVIF"])
def test_a_class_in_another_format_is_read(upload, format):
    ending = next(each for each in PICTURE_ENDINGS if Image.registered_extensions()[each] == format)
    file = saved(PIXELS, format, **LOSSLESS.get(format, {"quality": 100, "subsampling": "4:4:4"}))
    dataset = upload(zipped({"a/1.png": PNG, "b/1.png": PNG, f"c/1{ending}": file}))
    assert dataset.labels.tolist() == ["a", "b", "c"] and not dataset.warnings
    assert pixels(dataset)[2] == pytest.approx(PIXELS, abs=0 if format in LOSSLESS else 3)


@pytest.mark.parametrize("format", ["GIF", "BMP", "TIFF", "TGA"])
def test_a_palette_says_whether_there_is_colour(upload, format):
    for values, channels in ((GREY, 1), (PIXELS, 3)):
        file = saved(Image.fromarray(values).quantize(), format)
        assert upload(zipped({"a.gif": file})).image_shape == (4, 6, channels)


@pytest.mark.parametrize("format", ["WEBP", "TIFF", "AVIF"])
def test_other_formats_are_turned_upright_once(upload, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = saved(PIXELS, format, exif=exif)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    assert shown.size == (4, 6) and np.array_equal(pixels(upload(zipped({"a.tif": file})))[0], shown)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", [*LOSSLESS, "AVIF"])
def test_damage_in_any_format_is_read_or_named(upload, format):
    random, whole = np.random.default_rng(1), np.frombuffer(saved(PIXELS, format), np.uint8)
    for _ in range(15):
        file = whole.copy()
        file[random.integers(0, len(file), 3)] = random.integers(0, 256, 3)
        try:
            assert upload(zipped({"a.png": file.tobytes()}), limits=Limits(pixels=10**4)).rows == 1
        except (InvalidInput, TooLarge) as error:
            assert "a.png" in error.message


@pytest.mark.parametrize("format", ["WEBP", "GIF", "TIFF"])
def test_the_limit_on_pixels_holds_for_any_format(upload, format):
    with pytest.raises(TooLarge, match="4 by 6"):
        upload(zipped({"a.webp": saved(PIXELS, format)}), limits=Limits(pixels=23))


@pytest.mark.parametrize("name", ["fox/1.heic", "fox/1.eps", "fox/1", "fox/old/1.HEIC"])
@pytest.mark.parametrize("classes", [["cat"], ["cat", "dog"]])
def test_a_class_is_never_lost(upload, name, classes):
    files = {f"pets/{each}/1.png": PNG for each in classes}
    with pytest.raises(InvalidInput, match=f'class "fox".*pets/{name}.*Save them as PNG'):
        upload(zipped(files | {f"pets/{name}": HEIC}))
    assert upload(zipped(files | {"pets/fox/1.png": PNG})).labels.tolist() == [*classes, "fox"]


def test_nor_is_one_in_a_file_of_labels(upload):
    file = zipped({"a.png": PNG, "b.png": PNG, "c.heic": HEIC})
    with pytest.raises(InvalidInput, match=r'class "fox".*c\.heic'):
        upload(file, "c,fox\na,cat\nb,dog")
    assert codes(upload(file, "a,cat\nb,dog\nc,dog")) == ["files_skipped"]


def test_notes_are_no_class_and_labels_are_sent_beside_the_zip(upload):
    labels = "cat/a.png,x\ndog/b.png,y"
    file = zipped({"cat/a.png": PNG, "dog/b.png": PNG, "notes/labels.csv": labels, "LICENSE": "Free"})
    dataset = upload(file)
    assert dataset.labels.tolist() == ["cat", "dog"] and "as `labels`" in dataset.warnings[0].message
    assert upload(file, labels).labels.tolist() == ["x", "y"]


@pytest.mark.parametrize("format", ["GIF", "TIFF"])
def test_further_frames_are_named(upload, format):
    file = saved(GREY, format, save_all=True, append_images=[Image.fromarray(GREY[::-1])])
    dataset = upload(zipped({"x/a.gif": file, "y/b.png": saved(GREY)}))
    assert codes(dataset) == ["frames_skipped"] and "x/a.gif" in dataset.warnings[0].message
    assert np.array_equal(*pixels(dataset))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("factor", [1, 16])
def test_a_camera_of_8_or_12_bits_keeps_its_detail(upload, format, factor):
    values = GREY.astype(np.uint16) * factor
    dataset = upload(zipped({"a.png": saved(values, format), "b.png": PNG}))
    assert np.array_equal(dataset.values, [values.repeat(3) / 256, PIXELS.ravel()])


def test_floats_from_0_to_1_are_read_and_others_named(upload):
    with pytest.raises(InvalidInput, match=r"a\.tif.*must lie between 0 and 1"):
        upload(zipped({"a.tif": saved(GREY.astype(np.float32), "TIFF")}))
    scaled = upload(zipped({"a.tif": saved((GREY / 255).astype(np.float32), "TIFF")}))
    assert np.array_equal(pixels(scaled)[0, ..., 0], GREY)


@pytest.mark.parametrize("kind", ["XMP", "text", "profile"])
def test_a_png_with_megabytes_of_metadata(upload, kind):
    info, text = PngImagePlugin.PngInfo(), "<rdf:li>ancestor</rdf:li>" * 100_000
    if kind == "XMP":
        info.add_itxt("XML:com.adobe.xmp", text, zip=True)
    elif kind == "text":
        info.add_text("Comment", text, zip=True)
    file = saved(PIXELS, pnginfo=info, icc_profile=text.encode() * (kind == "profile"))
    assert np.array_equal(pixels(upload(zipped({"a.png": file})))[0], PIXELS)


def test_metadata_still_has_a_limit(upload):
    needs("time")
    info = PngImagePlugin.PngInfo()
    info.add(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(2**26 + 2**20), 1))
    with pytest.raises(InvalidInput, match=r"a\.png.*too large"):
        upload(zipped({"a.png": saved(PIXELS, pnginfo=info)}))


@pytest.mark.parametrize(
    ("plain", "checked", "label"),
    [("кот".encode("cp866"), None, "кот"), (b"___", None, "кот"), (b"new", b"old", "new")],
    ids=["in a code page", "in placeholders", "renamed since"],
)
def test_a_unicode_path_field_gives_the_name(upload, plain, checked, label):
    entry = zipfile.ZipInfo("QQQ/a.png")
    field = struct.pack("<BI", 1, zlib.crc32((checked or plain) + b"/a.png")) + "кот/a.png".encode()
    entry.extra = struct.pack("<HHBI", 0x5455, 5, 1, 0) + struct.pack("<HH", 0x7075, len(field)) + field
    file = zipped({entry: PNG, "dog/a.png": PNG}).replace(b"QQQ", plain)
    assert upload(file).labels.tolist() == ["dog", label]
