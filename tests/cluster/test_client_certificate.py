"""An API server set up as the docs say passes the client-certificate check, and one that is not, fails it."""

import json
import re

from certs.issue import issue_ca
from tests.support.chart import GPU, ROOT, Release, plain_pod
from tests.support.serving import client_pem
from webhook.tools.demo.processes import free_port, wait_until


def test_the_api_servers_certificate_is_demanded_and_accepted(private_plane, tmp_path):
    ca, port = issue_ca(), free_port()
    page = (ROOT / "docs/certificates.md").read_text()
    admission, kubeconfig = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    files = {
        "admission.yaml": admission,
        "webhooks.kubeconfig": kubeconfig.replace(".svc", f".svc:{port}"),
        "webhook-client.crt": (pem := client_pem(ca, "kube-apiserver").decode()),
        "webhook-client.key": pem,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(re.sub(r"/etc/kubernetes(/pki)?", str(tmp_path), text))
    plane = private_plane(api_server_flags=[f"--admission-control-config-file={tmp_path}/admission.yaml"])
    plane.create_namespace("gpu-warden")
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "client-ca"}}
    plane.api.create(config_map | {"data": {"ca.crt": ca.certificate_pem.decode()}}, "gpu-warden")
    values = {"tls": {"clientAuth": {"caConfigMap": "client-ca", "names": ["kube-apiserver"]}}}

    with Release(plane, values, port=port) as release:
        release.start_replica()
        release.wait_until_serving()

        # The API server has no certificate for any other port.
        release.stop_replicas()
        release.port = free_port()
        release.upgrade()
        release.start_replica()
        namespace = plane.create_namespace("team", "enforce")

        def refusal():
            return json.dumps(plane.api.submit(plain_pod(GPU), namespace, dry_run=True).body)

        wait_until(lambda: "reviews need a client certificate" in refusal(), "the refusal")
