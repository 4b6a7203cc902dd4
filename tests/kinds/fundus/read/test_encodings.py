"""However a camera stores a photograph, the verdict is the same."""

import subprocess
from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from overread.core import dicom
from overread.kinds.fundus.read import decoding
from overread.kinds.fundus.read.instance import view
from overread.pipeline.files import check_paths
from overread_training.fundus.instances import encoded, photograph
from tests.kinds.fundus.eyes import RATIO, cupped, healthy, jpeg, report_of


def ybr(pixels, _):
    instance = photograph(convert_color_space(pixels, "RGB", "YBR_FULL"))
    instance.PhotometricInterpretation = "YBR_FULL"
    return instance


def ybr_422(pixels, _):
    y, cb, cr = convert_color_space(pixels, "RGB", "YBR_FULL").reshape(-1, 2, 3).T
    instance = photograph(pixels)
    instance.PhotometricInterpretation = "YBR_FULL_422"
    instance.PixelData = np.stack([y[0], y[1], cb[0], cr[0]], axis=1).tobytes()
    return instance


def planar(pixels, _):
    instance = photograph(pixels)
    instance.PlanarConfiguration, instance.PixelData = 1, pixels.transpose(2, 0, 1).tobytes()
    return instance


def sixteen_bits(pixels, _, used=16):
    instance = photograph(pixels)
    instance.SOPClassUID = uid.OphthalmicPhotography16BitImageStorage
    instance.BitsAllocated, instance.BitsStored, instance.HighBit = 16, 16, 15
    instance.add_new("PixelData", "OW", (pixels.astype("<u2") << (used - 8)).tobytes())
    return instance


def jpeg_under_a_wrong_header(pixels, _):
    instance = photograph(jpeg(pixels))
    instance.PhotometricInterpretation = "RGB"
    return instance


def jpeg_of_rgb_as_ybr(pixels, _):
    stream = BytesIO()
    Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).save(stream, "JPEG", quality=95)
    return photograph(stream.getvalue())


def jpeg_2000(pixels, _, irreversible=False):
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG2000", no_jp2=True, mct=1, irreversible=irreversible)
    instance = photograph(jpeg(pixels))
    instance.file_meta.TransferSyntaxUID = uid.JPEG2000 if irreversible else uid.JPEG2000Lossless
    instance.PhotometricInterpretation = "YBR_ICT" if irreversible else "YBR_RCT"
    instance.PixelData = encapsulate([stream.getvalue()])
    return instance


def jpeg_2000_of_16_bits(pixels, _):
    instance = sixteen_bits(pixels, _)
    instance.compress(uid.JPEG2000Lossless)
    return instance


def jpeg_2000_larger_than_stated():
    return changed(jpeg_2000(healthy(), None), Rows=64, Columns=64)


def frames(pixels, _):
    """A blink, the photograph, and one out of focus."""
    instance = photograph(jpeg(pixels))
    shots = (pixels // 30, pixels, cv2.GaussianBlur(pixels, (0, 0), 6))
    instance.NumberOfFrames, instance.PixelData = 3, encapsulate(list(map(jpeg, shots)))
    return instance


def by_dcmtk(*command, first=lambda pixels, _: photograph(pixels)):
    def convert(pixels, folder):
        (folder / "in.dcm").write_bytes(encoded(first(pixels, folder)))
        subprocess.run([*command, folder / "in.dcm", folder / "out.dcm"], check=True)
        return (folder / "out.dcm").read_bytes()

    return convert


ENCODINGS = {
    "ybr": ybr,
    "ybr 4:2:2": ybr_422,
    "rgb under a ybr header": lambda pixels, _: changed(
        photograph(pixels), PhotometricInterpretation="YBR_FULL"
    ),
    "ybr under an rgb header": lambda pixels, _: changed(
        ybr(pixels, _), PhotometricInterpretation="RGB"
    ),
    "jpeg of rgb under a ybr header": jpeg_of_rgb_as_ybr,
    "planar": planar,
    "16 bits": sixteen_bits,
    "12 of 16 bits": lambda pixels, _: sixteen_bits(pixels, _, used=12),
    "jpeg": lambda pixels, _: photograph(jpeg(pixels)),
    "jpeg under a wrong header": jpeg_under_a_wrong_header,
    "jpeg of rgb": by_dcmtk("dcmcjpeg", "+eb", "+cr"),
    "jpeg extended": by_dcmtk("dcmcjpeg", "+ee", "+be"),
    "jpeg lossless": by_dcmtk("dcmcjpeg", "+e1"),
    "jpeg lossless, any predictor": by_dcmtk("dcmcjpeg", "+el"),
    "jpeg lossless of ybr": by_dcmtk("dcmcjpeg", "+e1", first=ybr),
    "jpeg lossless, 16 bits": by_dcmtk("dcmcjpeg", "+e1", first=sixteen_bits),
    "jpeg 2000": jpeg_2000,
    "jpeg 2000 lossy": lambda pixels, _: jpeg_2000(pixels, _, irreversible=True),
    "jpeg 2000, 16 bits": jpeg_2000_of_16_bits,
    "jpeg-ls": by_dcmtk("dcmcjpls"),
    "rle": by_dcmtk("dcmcrle"),
    "implicit": by_dcmtk("dcmconv", "+ti"),
    "big endian, 16 bits": by_dcmtk("dcmconv", "+tb", first=sixteen_bits),
    "deflated": by_dcmtk("dcmconv", "+td"),
    "three frames": frames,
}


@pytest.fixture(scope="module")
def plain(context):
    return {eye: report_of(eye(), context) for eye in (healthy, cupped)}


def assert_alike(found, expected):
    assert found.checks[1].status == expected.checks[1].status, found.summary
    assert found.measurements[RATIO] == pytest.approx(expected.measurements[RATIO], abs=0.03)
    assert found.checks[1].score == pytest.approx(expected.checks[1].score, abs=0.08)


def test_the_healthy_eye_passes_and_the_cupped_one_is_flagged(plain):
    assert [plain[eye].checks[1].status for eye in (healthy, cupped)] == ["passed", "flagged"]


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_encoding_changes_nothing(name, plain, context, tmp_path):
    for eye, expected in plain.items():
        assert_alike(report_of(ENCODINGS[name](eye(), tmp_path), context), expected)


@pytest.mark.parametrize("name", ["eye.png", "EYE.JPG", "eye.jpeg"])
def test_picture_files(name, plain, context, tmp_path):
    Image.fromarray(cupped()).save(tmp_path / name, quality=95)
    (found,) = check_paths([tmp_path], context)
    assert_alike(found, plain[cupped])
    assert found.title.endswith("left eye")


def test_a_jpeg_is_turned_and_named_by_its_exif(plain, context, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Canon"})
    exif[ExifTags.Base.Model] = "Canon CR-2"
    Image.fromarray(np.rot90(healthy())).save(tmp_path / "eye.jpg", quality=95, exif=exif)
    (found,) = check_paths([tmp_path], context)
    assert_alike(found, plain[healthy])
    assert found.device == "Canon CR-2"
    centre = np.mean(found.details["photograph"]["disc_outline"], axis=0) * 704
    assert centre == pytest.approx((112, 320), abs=12)


def test_a_full_size_jpeg_equals_its_decoded_pixels(corpus, context):
    content = (corpus / "fundus/full-size/hrf_01_h.jpg").read_bytes()
    decoded = dcmread(BytesIO(encoded(photograph(content)))).pixel_array
    assert_alike(report_of(photograph(content), context), report_of(decoded, context))


def test_a_full_size_lossless_jpeg(plain, context, tmp_path):
    large = cv2.resize(healthy(), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert_alike(report_of(ENCODINGS["jpeg lossless"](large, tmp_path), context), plain[healthy])


def test_the_report_names_the_frame_that_was_graded(context):
    assert report_of(frames(healthy(), None), context).details["photograph"]["frame"] == 1


def test_the_page_shows_the_frame_that_was_graded(context):
    content = encoded(frames(healthy(), None))
    shown = view(dicom.parse(content), report_of(content, context).details)
    pixels = np.asarray(Image.open(BytesIO(shown.content)), float)
    assert np.abs(pixels - healthy()).mean() < 1.5


def changed(instance, **values):
    instance.update(values)
    return instance


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: photograph(jpeg(healthy())[:20_000]), "cannot be decoded"),
        (lambda: changed(photograph(healthy()), PixelData=bytes(999)), "cannot be decoded"),
        (jpeg_2000_larger_than_stated, "its size is not the one"),
        (lambda: changed(photograph(healthy()), Rows=None), "lacks its size"),
        (lambda: changed(photograph(healthy()), Rows=9000, Columns=9000), "80 megapixels"),
        (
            lambda: changed(photograph(healthy()), NumberOfFrames=decoding.MAX_FRAMES + 1),
            "the limit is 16",
        ),
    ],
)
def test_bad_pixels_are_an_error_that_names_the_cause(make, cause, context):
    found = report_of(make(), context)
    assert found.status == "error"
    assert cause in found.summary


def test_a_file_that_is_no_picture_is_an_error(context, tmp_path):
    (tmp_path / "eye.jpg").write_text("Not a picture")
    (found,) = check_paths([tmp_path / "eye.jpg"], context)
    assert found.status == "error"
    assert "neither JPEG nor PNG" in found.summary
