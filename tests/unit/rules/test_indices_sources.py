"""Where the index rule looks, and what it does when it cannot look."""

import pytest

from tests.support.builders import Answer, env_of, gpu_pod


@pytest.mark.parametrize("others", [{}, {"STAGE": "dev"}])
def test_a_variable_is_judged_alike_whatever_else_is_set(others):
    answer = Answer(gpu_pod(env={"NVIDIA_GPU_ID": "3", **others}))

    assert env_of(answer.object) == {"NVIDIA_GPU_ID": "0", **others}
