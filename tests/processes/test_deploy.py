"""The files in deploy/, checked with their own tools."""

import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from flask import Flask, request

from console.web.server import serving
from tests.support.postgres import free_port
from tests.support.processes import ROOT, Process, until
from tests.support.programs import missing


def program(name, package):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or missing(name, f"`apt-get install {package}`")


def complaints(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


def adapted(name, folder, replacements):
    text = (ROOT / "deploy" / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("name", ["payops-web.service", "payops-worker.service"])
def test_systemd_accepts_the_units_and_finds_them_hardened(name, tmp_path):
    analyze = program("systemd-analyze", "systemd")
    unit = adapted(name, tmp_path, {"/opt/payops/bin": Path(sys.executable).parent})

    assert complaints(analyze, "verify", "--recursive-errors=no", unit) == (0, "")
    assert complaints(analyze, "security", "--offline=true", "--threshold=20", unit)[0] == 0


def nginx_command(folder, port, upstream_port):
    subject = ("-subj", "/CN=payops.example", "-addext", "subjectAltName=IP:127.0.0.1")
    files = ("-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem")
    openssl = (program("openssl", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes")
    subprocess.run([*openssl, *subject, *files], check=True, capture_output=True)
    replacements = {
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8000": f"127.0.0.1:{upstream_port}",
        "/etc/ssl/payops": folder,
        "/var/log/nginx": folder,
    }
    site = adapted("nginx.conf", folder, replacements)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = folder / "main.conf"
    main.write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {scratch} include {site}; }}"
    )
    return [program("nginx", "nginx"), "-e", "stderr", "-c", main]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_nginx_accepts_the_example_passes_the_client_on_and_logs_no_secret(tmp_path):
    app, port = Flask(__name__), free_port()
    app.before_request(lambda: dict(request.headers))

    with serving(app, "127.0.0.1", 0) as upstream_port:
        command = nginx_command(tmp_path, port, upstream_port)
        code, said = complaints(*command, "-t")
        assert (code, "[warn]" in said) == (0, False), said
        trusted = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
        http = httpx.Client(
            base_url=f"https://127.0.0.1:{port}", verify=trusted, trust_env=False, timeout=30
        )
        nginx = Process(command)
        try:
            until(lambda: is_listening(port))
            seen = http.get("/search?q=hush", headers={"X-Forwarded-For": "192.0.2.1"}).json()
            assert http.post("/webhooks/main/hush").status_code == 200
            assert http.post("/webhooks/main/hush", content=b"x" * 3_000_000).status_code == 413
            http.close()
            until(lambda: " 413 " in (tmp_path / "payops.access.log").read_text())
        finally:
            nginx.end()

    assert (seen["X-Forwarded-For"], seen["X-Forwarded-Proto"]) == ("127.0.0.1", "https")
    logged = "".join(log.read_text() for log in tmp_path.glob("*.log")) + nginx.output
    assert '"GET /search" 200' in logged
    assert "hush" not in logged
