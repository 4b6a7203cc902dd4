import cv2
import numpy as np
import pytest

from overread.kinds.fundus.measure.shape import field_tallness, with_round_field


def field(columns, rows, half_width, half_height):
    canvas, middle = np.zeros((rows, columns, 3), np.uint8), (columns // 2, rows // 2)
    return cv2.ellipse(canvas, middle, (half_width, half_height), 0, 0, 360, (170, 80, 40), -1)


@pytest.mark.parametrize(
    ("shape", "tallness"),
    [
        ((900, 700, 330, 330), 1),
        ((900, 700, 440, 440), 1),
        ((512, 512, 250, 325), 1.3),
        ((900, 600, 400, 280), 0.7),
    ],
    ids=["round", "cut at top and bottom", "cut and squeezed", "flattened"],
)
def test_the_stretch_is_read_from_the_curved_edges(shape, tallness):
    pixels = field(*shape)
    assert field_tallness(pixels) == pytest.approx(tallness, rel=0.02)
    assert field_tallness(with_round_field(pixels)) == pytest.approx(1, abs=0.02)


def test_a_notch_does_not_hide_the_stretch():
    pixels = cv2.rectangle(field(600, 800, 280, 380), (500, 100), (530, 200), (170, 80, 40), -1)
    assert field_tallness(pixels) == pytest.approx(380 / 280, rel=0.03)


@pytest.mark.parametrize(
    "part", [np.s_[300:500, 300:600], np.s_[250:550, 0:300], np.s_[:20, :20]], ids=str
)
def test_a_crop_is_left_alone(part):
    pixels = field(800, 800, 390, 390)[part]
    assert with_round_field(pixels) is pixels
