"""kubectl's options and output, for the commands that also run as its plugin."""

import argparse
import json

from webhook.cli.options import add_cluster_options, add_policy_option
from webhook.model.pod.model import Json
from webhook.model.text.writing import as_yaml


def add_options(parser: argparse.ArgumentParser, namespace_help: str) -> None:
    parser.add_argument("-n", "--namespace", help=namespace_help)
    parser.add_argument("-o", "--output", choices=("text", "json", "yaml"), default="text")
    add_cluster_options(parser)
    add_policy_option(parser)


def print_data(data: Json, output: str) -> None:
    print(json.dumps(data, indent=2) if output == "json" else as_yaml(data).rstrip())
