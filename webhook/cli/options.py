"""Options that several commands share."""

import argparse

from webhook.admission.engine.catalog import load_policy
from webhook.model.policy.settings import Policy


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, then ~/.kube/config")
    parser.add_argument("--context", help="the kubeconfig context to use")


def add_policy_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", metavar="FILE", help="a policy file, the chart's values or its ConfigMap")


def given_policy(args: argparse.Namespace) -> Policy | None:
    return None if args.policy is None else load_policy(args.policy)


def chosen_policy(args: argparse.Namespace) -> Policy:
    return given_policy(args) or Policy()
