import pytest
from pydantic import ValidationError

from tests.gateway.samples import SECRET, gateway

REMOTE = "https://api.gateway.example/v1"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("base_url", "http://api.gateway.example"),
        ("base_url", "http://127.0.0.1.gateway.example"),
        ("base_url", f"https://user:{SECRET}@api.gateway.example"),
        ("base_url", "api.gateway.example"),
        ("base_url", "https://api.gateway.example:port"),
        ("quiet_period_s", 3599),
        ("token_life_s", 60),
        ("key_retention_s", 86401),
        ("timeout_s", "nan"),
        ("max_attempts", 0),
        ("mode", "watch"),
        ("key_id", "a\nb"),
        ("secret", SECRET + "\n"),
        ("secret", "short"),
        ("secrett", SECRET),
        ("proxy", f"ftp://user:{SECRET}@proxy.example"),
        ("ca_file", __file__),
        ("webhook_token", "guessable"),
    ],
)
def test_an_unsafe_value_is_refused_by_name_without_the_secret(field, value):
    with pytest.raises(ValidationError) as caught:
        gateway("token", **{"base_url": REMOTE, field: value})
    assert [error["loc"] for error in caught.value.errors()] == [(field,)]
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "localhost", "[::1]:8000"])
def test_loopback_may_use_http_and_short_waits(host):
    rules = gateway("token", base_url=f"http://{host}", quiet_period_s="0.5", token_life_s=0).rules
    assert (rules.quiet_period_s, rules.token_life_s, rules.max_attempts) == (0.5, 0, 5)


def test_more_caution_is_always_allowed_and_secrets_are_not_shown():
    main = gateway(base_url=REMOTE, quiet_period_s=901, proxy="http://u:pass123@proxy.example")
    assert main.rules.quiet_period_s == 901
    shown = repr((main, main.settings, main.rules))
    assert SECRET not in shown
    assert "pass123" not in shown
