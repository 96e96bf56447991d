"""`gpu-warden serve`: run the webhook."""

import argparse
import re

from webhook.cli.options import add_policy_option
from webhook.model.errors import UserError
from webhook.server.settings import Settings

try:
    import uvloop
except ImportError as error:
    raise UserError("serve needs uvloop, and so Linux or macOS; on Windows, run it in WSL") from error

from webhook.server.replica import serve


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", help="the address to listen on; default: all")
    add("--port", type=_port, default=8443, help="for reviews, over HTTPS; default: %(default)s")
    add(
        "--metrics-port",
        type=_port,
        metavar="PORT",
        help="for metrics, over HTTP; default: 8080 if it is free",
    )
    add_policy_option(parser)
    add("--log-level", choices=("debug", "info", "warning", "error"), default="info", help="default: info")
    add(
        "--drain-seconds",
        type=_seconds,
        default=5,
        metavar="SECONDS",
        help="how long to go on serving after SIGTERM; default: %(default)s",
    )

    add = parser.add_argument_group("cluster").add_argument
    add("--kubeconfig", metavar="FILE", help="default: the Pod's credentials, and outside a Pod no cluster")
    add(
        "--config-maps",
        type=_namespaces,
        metavar="all|none|NS,...",
        help="the namespaces whose ConfigMaps may be read; default: all",
    )
    add("--no-events", dest="events", action="store_false", help="do not record findings as Events")

    add = parser.add_argument_group("certificates").add_argument
    add("--tls-cert", metavar="FILE", help="the certificate in PEM; reloaded when it changes")
    add("--tls-key", metavar="FILE", help="its key")
    add(
        "--tls-secret",
        type=_name,
        metavar="NAME",
        help="instead: issue and renew a certificate in this Secret",
    )
    add("--service", type=_name, metavar="NAME", help="the Service that the API server calls")
    add("--namespace", type=_name, help="of the Service and the Secret; default: the Pod's or the context's")
    for kind in ("mutating", "validating"):
        add(
            f"--{kind}-config",
            type=_name,
            action="append",
            default=[],
            metavar="NAME",
            help=f"a {kind.title()}WebhookConfiguration whose caBundle must trust us; can be repeated",
        )
    add(
        "--rotation-pause",
        type=_seconds,
        default=300,
        metavar="SECONDS",
        help="between the steps of a CA's renewal; default: %(default)s",
    )
    add("--client-ca", metavar="FILE", help="answer reviews only for clients with a certificate from this CA")
    add(
        "--client-name", action="append", default=[], metavar="CN", help="and with this name; can be repeated"
    )


def run(args: argparse.Namespace) -> int:
    settings = Settings(**{name: getattr(args, name) for name in Settings._fields})
    _check(settings)
    uvloop.run(serve(settings))
    return 0


def _check(settings: Settings) -> None:
    files = settings.tls_cert or settings.tls_key
    configurations = settings.mutating_config or settings.validating_config
    if files and settings.tls_secret:
        raise UserError("give either --tls-cert and --tls-key, or --tls-secret, not both")
    if not files and not settings.tls_secret:
        raise UserError(
            "the API server calls only over TLS; pass --tls-cert FILE --tls-key FILE, or --tls-secret NAME "
            "to have a certificate issued. `gpu-warden demo` needs neither"
        )
    if files and not (settings.tls_cert and settings.tls_key):
        raise UserError("--tls-cert and --tls-key go together; give both")
    if (settings.tls_secret or configurations) and not settings.service:
        raise UserError("add --service NAME, the Service that the webhook configurations call")
    if settings.service and not configurations:
        raise UserError("add --mutating-config NAME and --validating-config NAME, which call that Service")
    if settings.client_name and not settings.client_ca:
        raise UserError("--client-name needs --client-ca FILE, the CA that signed the client's certificate")
    if settings.port and settings.port == settings.metrics_port:
        raise UserError(f"--port and --metrics-port are both {settings.port}; give each its own")


def _port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is no port; give a number up to 65535")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,7}(\.[0-9]+)?s?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no time; give a number of seconds")
    return float(text.removesuffix("s"))


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no Kubernetes name; use lower-case letters, digits and -"
        )
    return text


def _namespaces(text: str) -> frozenset[str] | None:
    if text == "all":
        return None
    return frozenset(() if text == "none" else (_name(name.strip()) for name in text.split(",")))
