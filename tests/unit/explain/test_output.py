"""The data and tables that the commands print."""

from webhook.cli.kubectl_style import print_data
from webhook.model.text.terminal import print_table


def test_names_that_kubectl_would_read_as_a_flag_or_a_number_are_quoted(capsys):
    print_data({"namespace": "y", "name": "1e3", "node": "gpu", "used": 1}, "yaml")

    assert capsys.readouterr().out == 'namespace: "y"\nname: "1e3"\nnode: gpu\nused: 1\n'


def test_an_optional_column_goes_only_if_it_is_blank(capsys):
    print_table([{"NAME": "a", "USED": 0, "NOTES": "", "FREE": None}], optional=("USED", "NOTES"))

    assert capsys.readouterr().out == "NAME   USED   FREE\na      0      -\n"
