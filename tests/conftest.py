import pytest

from webhook.admission.engine.catalog import load_policy


@pytest.fixture
def policy_from(tmp_path):
    """Loads a policy from the YAML that follows its apiVersion line."""

    def load(text):
        path = tmp_path / "policy.yaml"
        path.write_text(f"apiVersion: gpu-warden.io/v1\n{text}")
        return load_policy(str(path))

    return load
