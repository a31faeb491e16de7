"""Keys derived from `secret_key`: one seals values, one hashes what must be found again."""

import hmac
import os
from collections.abc import Sequence

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_LABEL_BYTES = 4
_NONCE_BYTES = 12


class WrongKey(Exception):
    def __init__(self) -> None:
        super().__init__(
            "secret_key is not the one that this database was encrypted with. "
            "Put the earlier one back, or list it in previous_secret_keys."
        )


def derive(secret: str, purpose: str, length: int = 32) -> bytes:
    return HKDF(SHA256(), length, salt=None, info=f"payops {purpose}".encode()).derive(
        secret.encode()
    )


class Keyring:
    """Writes with the first secret, and reads with any."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._ciphers = {
            derive(secret, "label", _LABEL_BYTES): AESGCM(derive(secret, "seal"))
            for secret in secrets
        }
        self.label = next(iter(self._ciphers))  # the start of every value that it seals
        self._index_keys = [derive(secret, "index") for secret in secrets]

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return self.label + nonce + self._ciphers[self.label].encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes:
        cipher = self._ciphers.get(sealed[:_LABEL_BYTES])
        if cipher is None:
            raise WrongKey
        start = _LABEL_BYTES + _NONCE_BYTES
        return cipher.decrypt(sealed[_LABEL_BYTES:start], sealed[start:], None)

    def blind(self, term: str) -> str:
        return _blind(self._index_keys[0], term)

    def blinds(self, term: str) -> list[str]:
        """The term under every key, since a rotation may be under way."""
        return [_blind(key, term) for key in self._index_keys]


def _blind(key: bytes, term: str) -> str:
    return "#" + hmac.digest(key, term.encode(), "sha256")[:16].hex()
