"""Known token shapes are masked wherever they stand, down to the shortest of each."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from killgate.core import masking
from killgate.core.masking import MASK, Masker


@pytest.mark.parametrize("shape", masking._SHAPES.values())
@settings(derandomize=True, max_examples=20, deadline=None)
@given(data=st.data())
def test_the_quick_look_misses_no_shape(shape, data):
    with_lead_in = shape.replace("(?<=", "(?:")
    token = data.draw(st.from_regex(with_lead_in, fullmatch=True))
    text = f"é {token} ."
    assert MASK in Masker()(text)
    assert Masker().suspects(text)
    assert Masker().suspects(json.dumps(text))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("redis://:p@ssword@cache", "redis://:[masked]@cache"),
        ("smtp://me@example.org:pä:ss@mail", "smtp://me@example.org:[masked]@mail"),
        ("https://u:p@real.example#@decoy", "https://u:[masked]@real.example#@decoy"),
        ("https://u:$(reboot)@host", "https://u:$(reboot)@host"),
        (json.dumps("key:\nsk-" + "a" * 16), '"key:\\n[masked]"'),
        ("?auth=key%3Dsk-" + "a" * 16, "?auth=key%3D[masked]"),
        ("task-" + "a" * 16, "task-" + "a" * 16),
    ],
)
def test_a_mask_covers_the_secret_and_nothing_else(text, masked):
    assert Masker()(text) == masked
