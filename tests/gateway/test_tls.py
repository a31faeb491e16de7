"""TLS and proxies, against small loopback servers."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from console.domain.replies import Verdict
from console.gateway import GatewayClient
from tests.gateway.samples import create, gateway


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=sample")
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), True)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "sample.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def send(certificate, *, proxy_answers=None, **settings):
    """The Reply, and the request lines that got through to a server which then hangs up."""
    tls, arrived = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(certificate)

    async def serve(reader, writer):
        try:
            if proxy_answers:
                assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"CONNECT ")
                writer.write(b"HTTP/1.1 %d Proxy\r\nContent-Length: 0\r\n\r\n" % proxy_answers)
            if proxy_answers in (None, 200):
                await writer.start_tls(tls)
                arrived.append(await reader.readline())
        except OSError:
            pass  # the client did not trust us
        finally:
            writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            proxy = f"http://{address}" if proxy_answers else None
            main = gateway(base_url=f"https://{address}", proxy=proxy, **settings)
            async with GatewayClient(main) as client:
                return await client.call(create(main))

    return asyncio.run(run()), [line for line in arrived if line]


@pytest.mark.parametrize("proxy_answers", [None, 200])
def test_a_hang_up_after_the_handshake_is_doubt(certificate, proxy_answers):
    reply, arrived = send(certificate, proxy_answers=proxy_answers, ca_file=certificate)
    assert (reply.doubtful, arrived) == (True, [b"POST /withdrawals HTTP/1.1\r\n"])


def test_an_unknown_certificate_gets_nothing(certificate):
    reply, arrived = send(certificate)
    assert (reply.verdict, arrived) == (Verdict.NOT_SENT, [])
    assert "CERTIFICATE_VERIFY_FAILED" in reply.error


def test_a_refused_tunnel_leaves_no_doubt(certificate):
    reply, arrived = send(certificate, proxy_answers=407, ca_file=certificate)
    assert (reply.verdict, reply.status, arrived) == (Verdict.NOT_SENT, None, [])
    assert "407" in reply.error
