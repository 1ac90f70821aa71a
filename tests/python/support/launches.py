"""What a call launches."""

import re


def assert_one_kernel_besides_key_ranges(model, inputs):
    """Attention with a mask first finds the range of keys for each row, in tables of int64s."""
    tables = re.compile(r".* -> (int64\[[\d, ]*\](, )?)+")
    names = [step.name for step in model.profile(inputs)]
    assert len([name for name in names if not tables.fullmatch(name)]) == 1, names
