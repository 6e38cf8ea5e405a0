import hashlib
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import segno
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from helpers import run_cli
from roomsense import InputError, RoomsenseError
from roomsense.protocol.pairing import Pairing
from roomsense.service import credentials
from roomsense.service.credentials import certificate, kept_token
from roomsense.service.lan import invitation

SHA256 = "0123456789abcdef" * 4


def test_the_link_has_the_protocols_form():
    assert (
        Pairing("::1", 9, "a/b", SHA256).link == f"roomsense://[::1]:9#token=a%2Fb&sha256={SHA256}"
    )
    typed = f" roomsense://box:8765/#sha256={SHA256.upper()}&new=1&token=a+b=\n"
    assert Pairing.parse(typed) == Pairing("box", 8765, "a+b=", SHA256)


def test_any_token_survives_the_link():
    rng = np.random.default_rng(0)
    for _ in range(200):
        token = "".join(map(chr, rng.integers(1, 300, rng.integers(1, 20))))
        assert Pairing.parse(Pairing("fd00::2", 1, token, SHA256).link).token == token


@pytest.mark.parametrize(
    "rest",
    [
        "h:1#token=sesame",
        "h:1#token=sesame&sha256=ab",
        "h#token=sesame",
        "h:x#token=sesame",
        "[#token=sesame",
    ],
)
def test_a_damaged_link_is_refused_without_quoting_it(rest):
    with pytest.raises(InputError, match="pairing link") as refusal:
        Pairing.parse(f"roomsense://{rest}")
    assert "sesame" not in str(refusal.value)


def test_servers_that_start_at_once_share_one_certificate_and_token(tmp_path):
    folder = tmp_path / "state"
    with ThreadPoolExecutor(8) as pool:
        starts = pool.map(lambda _: (certificate(None, None, folder), kept_token(folder)), range(8))
        ((made, token),) = set(starts)
    assert len(token) == 32
    assert (
        made.sha256 == hashlib.sha256(ssl.PEM_cert_to_DER_cert(made.cert.read_text())).hexdigest()
    )
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {"cert.pem": 0o644, "key.pem": 0o600, "token": 0o600}
    assert "PRIVATE" not in made.cert.read_text()


def test_the_certificate_meets_apples_rules_and_is_no_authority(tmp_path):
    made = x509.load_pem_x509_certificate(certificate(None, None, tmp_path).cert.read_bytes())
    extensions = {type(each.value): each.value for each in made.extensions}
    assert made.not_valid_after_utc - made.not_valid_before_utc < timedelta(days=825)
    assert made.signature_hash_algorithm.name == "sha256"
    assert x509.ExtendedKeyUsageOID.SERVER_AUTH in extensions[x509.ExtendedKeyUsage]
    assert x509.DNSName("localhost") in extensions[x509.SubjectAlternativeName]
    assert not extensions[x509.BasicConstraints].ca


def test_an_expired_certificate_is_kept_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(credentials, "_VALIDITY", timedelta(hours=1))
    assert certificate(None, None, tmp_path) == certificate(None, None, tmp_path)
    assert "has expired" in caplog.text


def test_the_users_own_files_are_checked(tmp_path):
    ours, other = (certificate(None, None, tmp_path / name) for name in "ab")
    (chain := tmp_path / "chain.pem").write_text(ours.cert.read_text() + other.cert.read_text())
    assert certificate(chain, ours.key, None).sha256 == ours.sha256
    (locked := tmp_path / "locked.pem").write_bytes(
        serialization.load_pem_private_key(ours.key.read_bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"secret"),
        )
    )
    for cert, key, cause in [
        (ours.cert, None, "go together"),
        (ours.cert, other.key, "does not go with"),
        (ours.cert, ours.cert, "not a key"),
        (ours.cert, locked, "passphrase"),
        (ours.cert, tmp_path / "none", "cannot read the key"),
        (locked, ours.key, "no certificate"),
    ]:
        with pytest.raises(InputError, match=cause):
            certificate(cert, key, None)


def test_a_state_folder_that_cannot_be_used_is_explained(tmp_path):
    (tmp_path / "token").write_text("\n")
    with pytest.raises(InputError, match="holds no token"):
        kept_token(tmp_path)
    with pytest.raises(RoomsenseError, match="--state-dir"):
        certificate(None, None, tmp_path / "token" / "state")


def test_the_invitation_leads_with_the_lan_and_draws_its_link(monkeypatch):
    addresses = {
        "lo": "127.0.0.1",
        "docker0": "172.17.0.1",
        "eth1": "169.254.0.9",
        "wlan0": "192.168.1.5",
    }
    adapters = [
        SimpleNamespace(nice_name=name, ips=[SimpleNamespace(ip=ip)])
        for name, ip in addresses.items()
    ]
    monkeypatch.setattr("ifaddr.get_adapters", lambda: adapters)
    text = invitation("0.0.0.0", 8765, "T", SHA256)
    links = [word for word in text.split() if "://" in word]
    assert links == [
        f"roomsense://192.168.1.5:8765#token=T&sha256={SHA256}",
        "https://192.168.1.5:8765/#token=T",
        "https://192.168.1.5:8765/ar#token=T",
        f"roomsense://172.17.0.1:8765#token=T&sha256={SHA256}",
    ]
    rows = text.partition("\n\n")[0].splitlines()
    dark = [[cell not in light for cell in row] for row in rows for light in ("█▀", "█▄")]
    expected = np.array(segno.make_qr(links[0], error="l").matrix)
    assert np.array_equal(np.array(dark)[4:-5, 4:-4], expected)


def test_pair_prints_what_the_server_keeps_and_makes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("ROOMSENSE_TOKEN", raising=False)
    command = ["pair", "--state-dir", tmp_path, "--host", "box.example", "--port", 443]
    with pytest.raises(SystemExit, match="cannot read the certificate"):
        run_cli(capsys, *command)
    assert not list(tmp_path.iterdir())
    made, token = certificate(None, None, tmp_path), kept_token(tmp_path)
    assert Pairing("box.example", 443, token, made.sha256).link in run_cli(capsys, *command)
    assert "#token=given&" in run_cli(capsys, *command, "--token", "given")
    (config := tmp_path / "box.toml").write_text(f'state_dir = "{tmp_path}"\nhost = "::1"')
    monkeypatch.setenv("ROOMSENSE_PORT", "99")
    assert Pairing("::1", 99, token, made.sha256).link in run_cli(
        capsys, "pair", "--config", config
    )


def test_mdns_in_a_network_of_its_own():
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run(" ".join([*isolated, "ip link"]), shell=True, capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    script = Path(__file__).with_name("mdns_check.py")
    done = subprocess.run(
        [*isolated, sys.executable, script], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "checked\n"), done.stderr
    assert done.stderr.count("Not announced by mDNS") == 1
