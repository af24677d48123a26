"""Everything an operator can set. Each field is the environment variable RISKMIN_<FIELD>."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import Field, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    # URLs hold passwords, so an error must not repeat its input.
    model_config = SettingsConfigDict(env_prefix="RISKMIN_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("riskmin-data")
    database_url: str | None = None
    broker_url: str | None = None
    storage_url: str | None = None
    lease_seconds: float = Field(30.0, ge=1, allow_inf_nan=False)
    max_upload_bytes: PositiveInt = 2**31
    max_unpacked_bytes: PositiveInt | None = None
    max_json_bytes: PositiveInt = 2**26
    max_width: PositiveInt | None = None
    max_columns: PositiveInt | None = None
    max_classes: PositiveInt | None = None
    max_nesting: int | None = Field(None, ge=1, le=200)
    max_instances: PositiveInt | None = None
    max_job_bytes: PositiveInt | None = None
    threads: PositiveInt | None = None

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is None or url.startswith("sqlite:///"):
            return url
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("must start with postgresql:// or sqlite:///")
        return f"postgresql+psycopg://{rest}"

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://")):
            raise ValueError("must start with redis:// or rediss://, or be unset for the embedded broker")
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str | None) -> str | None:
        if url and "://" in url and not url.startswith("file:///"):
            raise ValueError("must be a folder or a file:/// URL")
        return url

    @property
    def storage_dir(self) -> Path:
        if self.storage_url is None:
            return self.data_dir
        is_url = self.storage_url.startswith("file:///")
        return Path(url2pathname(urlsplit(self.storage_url).path) if is_url else self.storage_url).absolute()
