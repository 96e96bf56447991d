"""The sandbox's certificate authority, and the files that its servers read."""

from collections.abc import Sequence
from pathlib import Path

from certs.issue import issue_ca, issue_serving


class Credentials:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._authority = issue_ca()
        self.ca_file = directory / "ca.crt"
        self.ca_file.write_bytes(self._authority.certificate_pem)

    def serving_pair(self, name: str, hosts: Sequence[str] = ()) -> tuple[Path, Path]:
        """The files of a new certificate and its key, valid for loopback and `hosts`."""
        pair = issue_serving(self._authority, ["127.0.0.1", "localhost", *hosts])
        certificate, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        certificate.write_bytes(pair.certificate_pem)
        key.write_bytes(pair.key_pem)
        return certificate, key
