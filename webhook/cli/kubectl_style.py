"""kubectl's options and output, for the commands that also run as its plugin."""

import argparse
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from webhook.cli.options import add_cluster_options, add_policy_option, given_policy
from webhook.kube.client import Client
from webhook.kube.installation import Installation, read_installation
from webhook.model.pod.model import Json
from webhook.model.text.writing import as_yaml


def add_options(parser: argparse.ArgumentParser, namespace_help: str) -> None:
    parser.add_argument("-n", "--namespace", help=namespace_help)
    parser.add_argument("-o", "--output", choices=("text", "json", "yaml"), default="text")
    add_cluster_options(parser)
    add_policy_option(parser)


@asynccontextmanager
async def connect(args: argparse.Namespace) -> AsyncIterator[tuple[Client, Installation]]:
    """A policy that was given takes the place of the installed one."""
    given = given_policy(args)
    async with await Client.connect(args.kubeconfig, args.context) as client:
        yield client, await read_installation(client, given)


def print_data(data: Json, output: str) -> None:
    print(json.dumps(data, indent=2) if output == "json" else as_yaml(data).rstrip())
