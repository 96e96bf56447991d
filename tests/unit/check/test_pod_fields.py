from tests.support.pod_fields import generated
from webhook.tools.check.layout import FIELDS_FILE


def test_the_field_lists_are_those_of_the_kubernetes_client():
    assert FIELDS_FILE.read_text() == generated(), "run `python -m tests.support.pod_fields`"
