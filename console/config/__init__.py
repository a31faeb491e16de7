"""payops.toml and the environment, checked."""

from console.config.loading import DEFAULT_PATH, ConfigError, config_path, load_settings
from console.config.settings import (
    AlertSettings,
    ApprovalSettings,
    OidcSettings,
    Settings,
    SignInSettings,
    WebhookSettings,
)

__all__ = [
    "DEFAULT_PATH",
    "AlertSettings",
    "ApprovalSettings",
    "ConfigError",
    "OidcSettings",
    "Settings",
    "SignInSettings",
    "WebhookSettings",
    "config_path",
    "load_settings",
]
