"""payops.toml and the environment, checked."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote
from zoneinfo import available_timezones

import httpx
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)
from pydantic_settings import SettingsError as EnvironmentValueError
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError
from standardwebhooks import Webhook

from console.domain.actors import Role
from console.domain.policy import Policy
from console.gateway import Gateway
from console.gateway.profile_files import _BUILT_IN
from console.gateway.settings import GatewaySettings, is_loopback

DEFAULT_PATH = "payops.toml"
_DEFAULT_DATABASE = "sqlite:///payops.db"
_PREFIX = "PAYOPS_"
_PATH_VARIABLE = "PAYOPS_CONFIG"
_YEAR_S = 366 * 86_400
_PLACEHOLDER = re.compile(
    r"at.least.32|(change|replace).?(me|this|with)|placeholder|your.?secret|^<.*>$|\$[({]\w", re.I
)


class ConfigError(Exception):
    """The configuration cannot be used. The message names the key."""


def _web_address(url: str) -> str:
    try:
        parts = httpx.URL(url)
        valid = parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):  # their messages quote it, and it may be a secret
        valid = False
    if not valid or " " in url:
        raise ValueError("must be an http:// or https:// address")
    return url


def _origin(url: str) -> str:
    if httpx.URL(_web_address(url)).raw_path != b"/" or "#" in url or "@" in url:
        raise ValueError("must be a host alone, such as https://payops.example")
    return url


def _private_channel(url: str) -> str:
    if httpx.URL(_web_address(url)).scheme == "http" and not is_loopback(url):
        raise ValueError("must be https://, unless it is on loopback")
    return url


def _strong_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    repeats_itself = text in (text * 2)[1:-1]
    if len(text) < 32 or len(set(text)) < 8 or repeats_itself or _PLACEHOLDER.search(text):
        raise ValueError("must be at least 32 random characters, as from `openssl rand -hex 32`")
    return key


Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$")]
Seconds = Annotated[float, Field(gt=0, le=_YEAR_S, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, le=10)]
StrongKey = Annotated[SecretStr, AfterValidator(_strong_key)]
PrivateUrl = Annotated[str, AfterValidator(_private_channel)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class ApprovalSettings(_Section):
    cancel_withdrawal: Count = 1
    reissue: Count = 1
    record_outcome: Annotated[Count, Field(ge=1)] = 1
    large_amount_minor: Annotated[int, Field(gt=0)] = 1_000_000  # R$ 10.000,00
    large_amount_extra: Count = 1
    roles: Annotated[frozenset[Role], Field(min_length=1)] = frozenset({Role.FINANCE})
    expires_after_s: Seconds = 96 * 3600  # outlasts a long weekend

    @field_validator("roles")
    @classmethod
    def _only_roles_that_act(cls, roles: frozenset[Role]) -> frozenset[Role]:
        if roles & {Role.VIEWER, Role.ADMIN}:
            raise ValueError("only support and finance can approve")
        return roles

    @property
    def policy(self) -> Policy:
        return Policy(**dict(self))


class SignInSettings(_Section):
    passwords: bool = True
    idle_timeout_s: Seconds = 30 * 60
    absolute_timeout_s: Seconds = 12 * 3600  # one long shift


class OidcSettings(_Section):
    issuer: PrivateUrl
    client_id: str
    client_secret: SecretStr
    scopes: str = "openid email profile"
    groups_claim: str = "groups"
    groups: dict[Role, list[str]]  # a role, and the provider's groups that give it


class WebhookSettings(_Section):
    url: PrivateUrl
    secret: SecretStr

    @field_validator("secret")
    @classmethod
    def _standard_secret(cls, secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value()
        if not text.startswith("whsec_") or len(text) < len("whsec_") + 32:
            raise ValueError("must be whsec_ and at least 24 random bytes in base64")
        Webhook(text)
        return secret


class AlertSettings(_Section):
    url: SecretStr  # a Slack address is itself the credential
    group_s: Seconds = 60

    @field_validator("url")
    @classmethod
    def _private(cls, url: SecretStr) -> SecretStr:
        _private_channel(url.get_secret_value())
        return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    database_url: str = Field(_DEFAULT_DATABASE, repr=False)
    secret_key: StrongKey
    previous_secret_keys: list[StrongKey] = []
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    trusted_proxies: Count = 0
    require_mfa: bool = True
    time_zone: str = "America/Sao_Paulo"
    deadline_s: Seconds = 30 * 60
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    approvals: ApprovalSettings = ApprovalSettings()
    sign_in: SignInSettings = SignInSettings()
    oidc: OidcSettings | None = None
    alerts: AlertSettings | None = None
    webhooks: dict[Name, WebhookSettings] = {}
    gateways: dict[Name, GatewaySettings] = {}

    @field_validator("database_url")
    @classmethod
    def _supported_database(cls, text: str) -> str:
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ValueError("is not a database address") from None
        on_disk = url.drivername == "sqlite" and url.database not in (None, "", ":memory:")
        if not (on_disk and not url.query) and url.drivername != "postgresql+psycopg":
            raise ValueError("must be sqlite:///FILE or postgresql+psycopg://...")
        return text

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in available_timezones():
            raise ValueError("is not an IANA time zone, such as America/Sao_Paulo")
        return name

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Only load_settings reads the environment, so a demo never meets a real database.
        return (init_settings,)

    @property
    def is_https(self) -> bool:
        return (self.public_url or "").lower().startswith("https://")

    def link(self, path: str) -> str:
        return (self.public_url or "").rstrip("/") + path

    def open_gateways(self) -> dict[str, Gateway]:
        return {name: Gateway(name, settings) for name, settings in self.gateways.items()}


def config_path() -> Path:
    return Path(os.environ.get(_PATH_VARIABLE, DEFAULT_PATH))


def load_settings() -> Settings:
    path = config_path()
    values = _read(path) if path.exists() or _PATH_VARIABLE in os.environ else {}
    problems = [f"{name}: unknown setting" for name in _unknown_variables()]
    # Checked here because BaseSettings would take a key such as `_env_file` as an instruction.
    problems += [f"{key}: unknown setting" for key in values if key not in Settings.model_fields]
    if not problems:
        try:
            merged = _overlaid(values, EnvSettingsSource(Settings)())
            return Settings(**_anchored(merged, path.absolute().parent))
        except ValidationError as error:
            problems = [_describe(problem) for problem in error.errors()]
        except EnvironmentValueError as error:
            problems = [str(error)]
    where = (
        f"{path} or the environment"
        if path.exists()
        else f"the environment (no {path} here; `payops init` writes one)"
    )
    raise ConfigError("\n  ".join([f"Cannot use the configuration in {where}:", *problems]))


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None


def _overlaid(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _overlaid(base.get(key), value) for key, value in changes.items()}


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Relative paths start at the file's folder, wherever the command is run from."""
    url = values.get("database_url", _DEFAULT_DATABASE)
    if isinstance(url, str) and (file := re.fullmatch(r"sqlite:///(?!:memory:)([^?]+)", url)):
        path = str(folder / Path(unquote(file[1])).expanduser())
        values["database_url"] = URL.create("sqlite", database=path).render_as_string()
    gateways = values.get("gateways")
    for gateway in gateways.values() if isinstance(gateways, dict) else ():
        for key in ("profile", "ca_file"):
            name = gateway.get(key) if isinstance(gateway, dict) else None
            if isinstance(name, str) and name not in _BUILT_IN:
                gateway[key] = str(folder / name)
    return values


def _unknown_variables() -> list[str]:
    known = {_PATH_VARIABLE} | {_PREFIX + name.upper() for name in Settings.model_fields}
    return [
        name for name in os.environ if name.startswith(_PREFIX) and name.split("__")[0] not in known
    ]


def _describe(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    text = {"extra_forbidden": "unknown setting", "missing": "is required"}.get(problem["type"])
    return f"{key}: {text or problem['msg'].removeprefix('Value error, ')}"
