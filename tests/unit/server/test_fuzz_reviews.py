"""A quick, seeded run of the fuzz targets."""

import random
from collections import Counter

from tests.support.fuzzing import fuzz_quantity, fuzz_review


def test_any_review_gets_a_refusal_or_a_sound_answer():
    chance = random.Random(1)

    outcomes = Counter(fuzz_review(chance.randbytes(200)) for _ in range(5000))

    assert min(outcomes[each] for each in ("refused", "denied", "allowed", "patched")) > 100


def test_quantities_are_read_exactly():
    chance = random.Random(1)
    pieces = [*"00112359..+-eEkKmMGTPnui ²\n_", "Ki", "Gi", "e-", "000000000"]
    texts = ("".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(30_000))

    outcomes = Counter(fuzz_quantity(text.encode()) for text in texts)

    assert min(outcomes[True], outcomes[False]) > 1000
