"""`gpu-warden rules`: every rule's id and what it does."""

import argparse
import json

from webhook.admission.engine.catalog import RULES
from webhook.model.text.terminal import print_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=("text", "json"), default="text")


def run(args: argparse.Namespace) -> int:
    if args.output == "json":
        rules = [{"id": rule.id, "summary": rule.summary, "isolation": rule.guard} for rule in RULES]
        print(json.dumps({"rules": rules}, indent=2))
    else:
        print_table([{"ID": rule.id, "SUMMARY": rule.summary} for rule in RULES], headings=False)
    return 0
