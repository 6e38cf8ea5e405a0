"""The server's certificate and token: the user's own, or made once and kept."""

import logging
import os
import secrets
import ssl
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_state_path

from roomsense.protocol.pairing import fingerprint
from roomsense.service.interfaces import machine_name, reachable_hosts
from roomsense.support.errors import InputError, RoomsenseError

CERT_FILE, KEY_FILE, TOKEN_FILE = "cert.pem", "key.pem", "token"
_VALIDITY = timedelta(days=824)  # iOS refuses over 825 days, counting both ends.

log = logging.getLogger("roomsense")


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path
    sha256: str


def state_folder(state_dir: Path | None) -> Path:
    return state_dir or user_state_path("roomsense", appauthor=False)


def certificate(cert: Path | None, key: Path | None, state_dir: Path | None) -> Certificate:
    if cert is None and key is None:
        # The key's file holds the certificate too, so that the pair appears in one step.
        pair = _kept(state_folder(state_dir) / KEY_FILE, _self_signed, 0o600)
        cert, key = _kept(pair.with_name(CERT_FILE), lambda: _public_part(pair), 0o644), pair
    if cert is None or key is None:
        raise InputError("--cert and --key go together: give both, or neither")
    sha256 = certificate_sha256(cert)
    _check_key(cert, key)
    return Certificate(cert, key, sha256)


def kept_token(state_dir: Path | None) -> str:
    path = state_folder(state_dir) / TOKEN_FILE
    return read_token(_kept(path, lambda: f"{secrets.token_hex(16)}\n".encode(), 0o600))


def read_token(path: Path) -> str:
    token = _read(path, "token").decode(errors="replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"{path} holds no token: delete it to have a new one made")
    return token


def certificate_sha256(path: Path) -> str:
    """Of the first certificate in a PEM file, which is the one that clients see."""
    return fingerprint(ssl.PEM_cert_to_DER_cert(_public_part(path).decode()))


def _public_part(path: Path) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    content = _read(path, "certificate")
    try:
        first = x509.load_pem_x509_certificates(content)[0]
    except ValueError:
        raise InputError(f"{path} holds no certificate in PEM form") from None
    if first.not_valid_after_utc < datetime.now(UTC):
        # Replacing it unasked would lock out every paired phone.
        log.warning("The certificate %s has expired: only paired clients will accept it", path)
    return first.public_bytes(Encoding.PEM)


def _check_key(cert: Path, key: Path) -> None:
    def refuse_to_ask() -> bytes:
        raise InputError(f"the key {key} has a passphrase: give one without")

    _read(key, "key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, refuse_to_ask)
    except ssl.SSLError as error:
        cause = (error.reason or "not a key in PEM form").lower().replace("_", " ")
        raise InputError(f"the key {key} does not go with {cert}: {cause}") from error


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error


def _kept(path: Path, make: Callable[[], bytes], mode: int) -> Path:
    """Of several servers that start at once, the first to finish the file wins."""
    try:
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                draft.write(make())
                draft.flush()
                os.fsync(draft.fileno())
                Path(draft.name).chmod(mode)
                with suppress(FileExistsError):
                    path.hardlink_to(draft.name)
    except OSError as error:
        raise RoomsenseError(
            f"cannot keep {path}: {error.strerror}; choose another --state-dir"
        ) from error
    return path


def _self_signed() -> bytes:
    """It is no authority, so a device that trusts it trusts nothing else through it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, machine = ec.generate_private_key(ec.SECP256R1()), machine_name()
    # Trust stores look certificates up by name, so two must not share one.
    title = f"roomsense {machine} {secrets.token_hex(4)}"
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    addresses = dict.fromkeys(["127.0.0.1", "::1", *reachable_hosts("0.0.0.0")])
    aliases = [
        *map(x509.DNSName, ("localhost", "roomsense", machine, f"{machine}.local")),
        *(x509.IPAddress(ip_address(address)) for address in addresses),
    ]
    start = datetime.now(UTC) - timedelta(days=1)  # A phone's clock may be behind.
    made = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _VALIDITY)
        .add_extension(x509.SubjectAlternativeName(aliases), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .sign(key, hashes.SHA256())
    )
    pem, unlocked = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unlocked)
    return private + made.public_bytes(pem)
