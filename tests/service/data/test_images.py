import io

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.matrix import images
from riskmin.solvers.matrix.arrays import dense
from tests.support.pictures import saved, zipped

PIXELS = np.random.default_rng(0).integers(1, 256, (4, 6, 3), np.uint8)
GREY = PIXELS[..., 0]
PNG = saved(PIXELS)


def pixels(dataset):
    assert dataset.values.dtype == np.uint8
    return dense(dataset.values, np.float64).reshape(-1, *dataset.image_shape)


def codes(dataset):
    return [each.code for each in dataset.warnings]


def test_a_zip_as_systems_make_it(upload):
    litter = ["__MACOSX/pets/cat/._a.png", "pets/.DS_Store", "pets/cat/.b.png", "pets/dog/Thumbs.db", "pets/"]
    files = {"pets/dog/b.PNG": saved(GREY), "pets\\cat\\a.jpg": PNG} | dict.fromkeys(litter, b"")
    dataset = upload(zipped(files))
    assert dataset.labels.tolist() == ["cat", "dog"] and not dataset.warnings
    assert dataset.files.tolist() == ["pets/cat/a.jpg", "pets/dog/b.PNG"]
    assert np.array_equal(pixels(dataset), [PIXELS, np.dstack([GREY] * 3)])
    assert "cat/c.heic" in upload(zipped(files | {"pets/cat/c.heic": b""})).warnings[0].message


def test_the_size_and_the_channels(upload):
    grey, mixed = zipped({"a.png": saved(GREY)}), zipped({"a.png": PNG, "b.png": saved(GREY.T)})
    assert (upload(grey).image_shape, codes(upload(grey))) == ((4, 6, 1), ["no_labels"])
    assert upload(mixed).image_shape == (64, 64, 3)
    assert upload(zipped({"a.png": saved(Image.new("1", (65, 2)))})).image_shape == (64, 64, 1)
    assert upload(zipped({"a.png": saved(Image.fromarray(GREY).convert("P"))})).image_shape == (4, 6, 1)
    assert upload(grey, like=upload(mixed, image_size=(2, 5))).image_shape == (2, 5, 3)
    luma = PIXELS @ [0.299, 0.587, 0.114]
    assert pixels(upload(mixed, like=upload(grey)))[0, ..., 0] == pytest.approx(luma, abs=0.51)


def in_palette():
    picture = Image.new("P", (3, 3), 1)
    picture.putpalette([0, 0, 0, 200, 100, 50])
    return picture


@pytest.mark.parametrize(
    ("file", "colour"),
    [
        (saved(in_palette()), [200, 100, 50]),
        (saved(in_palette(), transparency=1), [255] * 3),
        (saved(Image.new("RGBA", (3, 3), (0, 255, 55, 51))), [204, 255, 215]),
        (saved(Image.new("LA", (3, 3), (9, 0))), [255]),
        (saved(Image.new("1", (3, 3), 1)), [255]),
        (saved(np.full((3, 3), 100 * 257, np.uint16)), [100]),
        (saved(np.full((3, 3), 300, np.uint16), transparency=300), [255]),
        (saved(Image.new("CMYK", (3, 3), (55, 155, 205, 0)), "JPEG", quality=100), [200, 100, 50]),
        (saved(Image.new("RGB", (900, 700), (200, 100, 50)), "JPEG", progressive=True), [200, 100, 50]),
    ],
    ids=["palette", "clear", "alpha", "grey alpha", "1 bit", "16 bits", "16 clear", "CMYK", "large"],
)
def test_each_kind_of_pixel(upload, file, colour):
    assert pixels(upload(zipped({"a.png": file})))[0, 1, 1] == pytest.approx(colour, abs=2)


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("orientation", range(10))
def test_pictures_are_turned_upright(upload, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(PIXELS, format, exif=exif)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    assert np.array_equal(pixels(upload(zipped({"a.jpg": file})))[0], shown)


@pytest.mark.parametrize("file", [PNG[:60], PNG[:20], b"", saved(PIXELS, "JPEG")[:-30], saved(PIXELS, "EPS")])
def test_a_damaged_picture_is_named(upload, file):
    with pytest.raises(InvalidInput, match=r"dog/b\.png"):
        upload(zipped({"cat/a.png": PNG, "dog/b.png": file}))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_any_damage_is_read_or_refused(upload, format):
    exif, random, refused = Image.Exif(), np.random.default_rng(1), 0
    exif[0x0112] = 6
    for _ in range(100):
        file = np.frombuffer(saved(PIXELS, format, exif=exif), np.uint8).copy()
        file[random.integers(0, len(file), 2)] = random.integers(0, 256, 2)
        try:
            assert upload(zipped({"a.png": file.tobytes()}), limits=Limits(pixels=10**4)).rows == 1
        except (InvalidInput, TooLarge) as error:
            refused += "a.png" in error.message
    assert refused


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["train/cat/a.png", "test/cat/b.png"], "parts of a dataset"),
        (["all/train/a.png", "all/Val/b.png"], "parts of a dataset"),
        (["train_images/a.png", "test_images/b.png"], "parts of a dataset"),
        (["seg_train/a.png", "test1/b.png", "ValidationSet/c.png"], "parts of a dataset"),
        (["cat/old/a.png", "dog/b.png"], "cat/old/a.png"),
        (["cat/a.png", "dog/b.png", "c.png"], "c.png"),
    ],
)
def test_folders_that_are_no_classes_are_refused(upload, names, said):
    file = zipped(dict.fromkeys(names, PNG))
    with pytest.raises(InvalidInput, match=said):
        upload(file)
    to_predict = upload(file, like=upload(zipped({"a.png": PNG})))
    assert to_predict.labels is None and said in to_predict.warnings[0].message


@pytest.mark.parametrize(("name", "encoding"), [("кошки", "cp866"), ("ソファ", "shift_jis"), ("猫", None)])
def test_names_are_read_in_the_given_encoding(upload, name, encoding):
    spelt = name.encode(encoding or "utf-8")
    stand_in = "Q" * len(spelt)
    file = zipped({f"{stand_in}/a.png": PNG, "dog/a.png": PNG}).replace(stand_in.encode(), spelt)
    assert upload(file, encoding=encoding).labels.tolist() == ["dog", name]
    if encoding:
        with pytest.raises(InvalidInput, match="Set `encoding`"):
            upload(file)


def test_every_bad_picture_is_named_at_once(upload):
    for bad in (b"RIFF", PNG[:60]):
        with pytest.raises(InvalidInput, match=r'^"1\.png".* either: "20\.png", "39\.png"'):
            upload(zipped({f"{number}.png": bad if number % 19 == 1 else PNG for number in range(40)}))


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["car", "train"], None),
        (["goods_train", "toy_train"], None),
        (["007", "1"], None),
        (["10", "2"], [10, 2]),
    ],
)
def test_folders_name_the_classes(upload, folders, labels):
    assert upload(zipped({f"{name}/a.png": PNG for name in folders})).labels.tolist() == (labels or folders)


def test_a_file_of_labels(upload):
    file = zipped(dict.fromkeys(["all/x/a.png", "all/y/a.png", "all/b.png"], PNG))
    dataset = upload(
        file, '\ufefffile;label\r\ny\\a.png;NA\r\nb;"one; two"\r\nall/x/a.png;z\r\ngone.png;z\r\n'
    )
    assert (dataset.labels.tolist(), codes(dataset)) == (["one; two", "z", "NA"], ["unused_labels"])
    assert upload(file, "/data/all/b.png,1\ndata/all/x/a,2\ny/a,3").labels.tolist() == [1, 2, 3]
    for labels, said in [
        ("a.png,1\nb.png,2", "whole path"),
        ("x/a.png,1\nb.png,2", "all/y/a.png"),
        ("b,1\nb.png,2", "another label"),
        ("1\n2\n3", "two cells"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            upload(file, labels)


@pytest.mark.parametrize(
    ("limits", "size", "said"),
    [
        (Limits(images=1), None, "2 pictures"),
        (Limits(pixels=999_999), None, "b.png"),
        (Limits(unpacked_bytes=100_000), None, "pixels in all"),
        (Limits(unpacked_bytes=200_000), (200, 200), "image_size"),
    ],
)
def test_limits_come_before_decoding(upload, monkeypatch, limits, size, said):
    file = zipped({"a.png": PNG, "b.png": saved(Image.new("1", (1000, 1000)))})
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("A picture was decoded."))
    with pytest.raises(TooLarge, match=said):
        upload(file, limits=limits, image_size=size)


@pytest.mark.parametrize(
    ("shape", "image_shape"),
    [((4, 5), (4, 5)), ((4, 5, 3), (4, 5, 3)), ((1, 4, 5), (4, 5)), ((3, 4, 5), None), ((20,), None)],
)
def test_an_array_has_an_image_shape(upload, shape, image_shape):
    np.save(file := io.BytesIO(), np.ones((2, *shape)))
    dataset = upload(file.getvalue())
    assert dataset.image_shape == image_shape
    assert ("channels_first" in codes(dataset)) == (shape == (3, 4, 5))


def test_a_shift_keeps_the_channels_apart():
    expected = np.zeros(PIXELS.shape)
    expected[1:, :-1] = PIXELS[:-1, 1:]
    moved = images.shifted(PIXELS.reshape(1, -1), PIXELS.shape, np.array([[1, -1]]))
    assert np.array_equal(moved[0], expected.ravel())
