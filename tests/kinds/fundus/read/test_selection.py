"""Which instances are colour fundus photographs, and of which eye."""

import numpy as np
import pytest
from pydicom import Dataset, uid
from skimage import data

from overread.core import dicom
from overread.kinds.fundus.read import header
from overread_training.fundus.instances import code, encoded, photograph
from overread_training.fundus.lookalikes import outer_eye
from tests.kinds.fundus.eyes import flags, healthy, jpeg, report_of


def undecodable(**values):
    """Decoding it would end in an error."""
    instance = photograph(jpeg(healthy())[:2000])
    instance.update(values)
    return instance


def capture(instance, sop_class=uid.SecondaryCaptureImageStorage, **values):
    del instance.AcquisitionDeviceTypeCodeSequence, instance.AnatomicRegionSequence
    instance.update({"SOPClassUID": sop_class, "Modality": "OT", **values})
    return instance


def assert_not_checked(found, words):
    assert found.status == "not-checked"
    assert all(words in result.reason for result in found.checks)
    assert not found.in_baselines


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "FA"]}, "fluorescein angiogram"),
        ({"ImageType": ["DERIVED", "PRIMARY", "MONTAGE"]}, "montage"),
        ({"ContrastBolusAgentSequence": [code("7292004", "Indocyanine green")]}, "angiogram"),
        ({"PhotometricInterpretation": "MONOCHROME2"}, "infrared"),
        ({"SamplesPerPixelUsed": 2}, "two-colour"),
        ({"ChannelDescriptionCodeSequence": [Dataset()]}, "false-colour"),
        ({"HorizontalFieldOfView": 200}, "wide-field"),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.77.1.5.5"}, "wide-field"),
        ({"AnatomicRegionSequence": [code("28726007", "Cornea")]}, "outer eye"),
        ({"AcquisitionDeviceTypeCodeSequence": [code("A-2B201", "Slit lamp")]}, "slit lamp"),
        ({"ImageLaterality": "B"}, "both eyes"),
    ],
)
def test_the_header_rules_a_picture_out_before_decoding(values, words, context):
    assert_not_checked(report_of(undecodable(**values), context), words)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: healthy()[..., [1, 1, 1]], "monochrome"),
        (lambda: healthy() * np.uint8([0, 1, 0]), "monochrome"),
        (lambda: outer_eye(np.random.default_rng(3)), "no retina"),
        (data.astronaut, "no retina"),
        (data.chelsea, "no retina"),
    ],
)
def test_the_pixels_overrule_a_header_that_says_fundus(make, words, context):
    assert_not_checked(report_of(make(), context), words)


@pytest.mark.parametrize("make", [data.coffee, data.immunohistochemistry, data.rocket])
def test_what_might_be_a_retina_is_ungradable_and_gets_no_verdict(make, context):
    found = report_of(make(), context)
    assert [result.status for result in found.checks] == ["flagged", "not-checked", "not-checked"]


@pytest.mark.parametrize(
    "sop_class", [uid.SecondaryCaptureImageStorage, uid.VLPhotographicImageStorage]
)
def test_a_plain_capture_is_ours_if_it_shows_a_retina(sop_class, context):
    assert (
        report_of(capture(photograph(healthy()), sop_class), context).checks[1].status == "passed"
    )
    assert report_of(capture(photograph(data.astronaut()), sop_class), context) is None


def test_a_capture_that_says_fundus_is_never_dropped_in_silence(context):
    found = report_of(capture(undecodable(), SeriesDescription="Fundus colour"), context)
    assert found.status == "error"


@pytest.mark.parametrize(
    "values",
    [
        {"Modality": "CT"},
        {"Modality": "ES", "SeriesDescription": "Fundus"},
        {"BodyPartExamined": "STOMACH", "SeriesDescription": "Fundus"},
    ],
)
def test_other_modalities_captures_are_passed_over_whatever_their_pixels(values, context):
    assert report_of(capture(photograph(healthy()), **values), context) is None


@pytest.mark.parametrize(
    ("image", "series", "side"),
    [("R", "", "R"), ("", "L", "L"), ("", "", None), ("R", "L", None)],
)
def test_the_stated_side(image, series, side):
    instance = photograph(healthy()[:8, :8])
    instance.ImageLaterality, instance.Laterality = image, series
    assert header.side(dicom.parse(encoded(instance))) == side


@pytest.mark.parametrize(("step", "seen"), [(1, "L"), (-1, "R")])
@pytest.mark.parametrize("stated", ["R", "L", None])
def test_the_pixels_tell_the_side_and_a_header_that_disagrees_is_flagged(
    step, seen, stated, context
):
    found = report_of(photograph(healthy()[:, ::step], side=stated), context)
    assert found.measurements["eye"] == seen
    assert flags(found.checks[0]) == ["wrong-side"] * (stated not in (seen, None))


def test_a_capture_of_the_retired_modality_fundoscopy_is_checked(context):
    assert report_of(capture(photograph(healthy()), Modality="FS"), context).checks[1].score


@pytest.mark.parametrize(("third", "is_checked"), [("405738005", True), ("414497003", False)])
def test_channels_are_known_by_their_codes_and_not_their_names(third, is_checked, context):
    instance = photograph(healthy())
    channels = code("371240000", "Rot"), code("G-A11E", "Vert"), code(third, "Blue")
    instance.ChannelDescriptionCodeSequence = list(channels)
    assert bool(report_of(instance, context).checks[1].score) == is_checked
