"""Everything an operator can set. Each field is the environment variable RISKMIN_<FIELD>."""

import re
import sqlite3
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit
from urllib.request import url2pathname

from platformdirs import user_cache_path
from pydantic import Field, FiniteFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_CERTIFICATE_CHECKS = ("required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE")
_Item = TypeVar("_Item")
_List = Annotated[list[_Item], NoDecode]  # written with commas, and not as JSON


class EncoderSettings(BaseSettings):
    """Those that hold without a server too."""

    # URLs hold passwords, so an error must not repeat its input.
    model_config = SettingsConfigDict(env_prefix="RISKMIN_", env_ignore_empty=True, hide_input_in_errors=True)

    encoder_dir: Path | None = Field(None, description="For encoders. Default: in the user's cache folder.")
    encoder_downloads: bool = Field(True, description="Whether a missing encoder is fetched from the hub.")

    @property
    def encoders(self) -> Path:
        return (self.encoder_dir or user_cache_path("riskmin") / "encoders").expanduser().absolute()


class Settings(EncoderSettings):
    data_dir: Path = Field(Path("riskmin-data"), description="The data folder.")
    database_url: str | None = Field(None, description="`postgresql://...`. Default: SQLite.")
    broker_url: str | None = Field(None, description="`redis://...` or `rediss://...`. Default: built in.")
    storage_url: str | None = Field(None, description="A folder or `s3://...`. Default: the data folder.")
    dask_address: str | None = Field(None, description="A Dask scheduler: `tcp://...` or `tls://...`.")
    storage_cache_bytes: PositiveInt = Field(
        20 * 2**30, description="For encoded rows, and copies of a bucket's files."
    )
    model_cache_bytes: PositiveInt | None = Field(
        None, description="For loaded models. Default: 512 MiB, or an eighth of the memory if that is less."
    )
    api_keys: _List[SecretStr] = Field([], description="Keys that allow everything.")
    predict_keys: _List[SecretStr] = Field([], description="Keys for `/v2`, and `/predict` of `instances`.")
    allowed_hosts: _List[str] = Field([], description="Host names, besides localhost, served without keys.")
    import_roots: _List[str] = Field([], description="Folders and `s3://` prefixes that may be read.")
    max_queued_jobs: PositiveInt = Field(10_000, description="Jobs that wait for a worker.")
    orphan_seconds: FiniteFloat = Field(3600.0, ge=1, description="When files left by a crash are deleted.")
    lease_seconds: FiniteFloat = Field(30.0, ge=1, description="When a silent worker loses its job.")
    checkpoint_seconds: FiniteFloat = Field(30.0, gt=0, description="The least time between checkpoints.")
    max_upload_bytes: PositiveInt = Field(2**31, description="One upload, of data or a bundle.")
    max_unpacked_bytes: PositiveInt | None = Field(None, description="A file, or its cells, once unpacked.")
    max_json_bytes: PositiveInt = Field(2**26, description="A JSON body.")
    max_width: PositiveInt | None = Field(None, description="Features of a matrix.")
    max_columns: PositiveInt | None = Field(None, description="Columns of a table, or entries of a vector.")
    max_classes: PositiveInt | None = None
    max_nesting: int | None = Field(None, ge=1, le=200, description="Levels in a JSON or Parquet record.")
    max_instances: PositiveInt | None = Field(None, description="Instances in a request.")
    max_images: PositiveInt | None = Field(None, description="Pictures in a zip.")
    max_pixels: PositiveInt | None = Field(None, description="Pixels of one picture.")
    max_job_bytes: PositiveInt | None = Field(None, description="A job's memory. Default: all there is.")
    threads: PositiveInt | None = Field(None, description="Of one worker. Default: its share of the cores.")
    gpus: _List[str] = Field([], description="Cards for `cnn`, as `nvidia-smi -L` lists them.")

    @field_validator("api_keys", "predict_keys", "allowed_hosts", "import_roots", "gpus", mode="before")
    @classmethod
    def _comma_separated(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        if not (items := [item.strip() for item in text.split(",") if item.strip()]):
            raise ValueError("is set, but lists nothing")
        return items

    @field_validator("predict_keys")
    @classmethod
    def _beside_full_keys(cls, keys: list[SecretStr], info: ValidationInfo) -> list[SecretStr]:
        if keys and not info.data.get("api_keys"):
            raise ValueError("guards nothing unless RISKMIN_API_KEYS is set too")
        return keys

    @field_validator("import_roots")
    @classmethod
    def _known_roots(cls, roots: list[str]) -> list[str]:
        addresses = [f"file://{quote(root)}" if root.startswith("/") else root for root in roots]
        if not all(
            re.match("file:///|s3://[^/]", each) and ".." not in each.split("/") for each in addresses
        ):
            raise ValueError("each must start with /, file:/// or s3://BUCKET, and hold no ..")
        return addresses

    @field_validator("gpus")
    @classmethod
    def _named_cards(cls, gpus: list[str]) -> list[str]:
        if not all(re.fullmatch("[0-9]+|(GPU|MIG)-.+", each) for each in gpus):
            raise ValueError("each must be a card's number or UUID, as nvidia-smi -L lists them")
        return gpus

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is None or url.startswith("sqlite:///"):
            if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
                raise ValueError(
                    f"riskmin needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                    "Use a Python with a newer SQLite, or set this to a postgresql:// address"
                )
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
        for name, value in parse_qsl(urlsplit(url or "").query):
            if name == "ssl_cert_reqs" and value not in _CERTIFICATE_CHECKS:
                raise ValueError("ssl_cert_reqs must be required, optional or none")
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str | None) -> str | None:
        if url and "://" in url and not url.startswith(("file:///", "s3://")):
            raise ValueError("must be a folder, or start with file:/// or s3://")
        return url

    @property
    def storage(self) -> str:
        """A bucket's address, or a folder's absolute path."""
        url = self.storage_url or str(self.data_dir)
        if url.startswith("s3://"):
            return url
        return str(Path(url2pathname(urlsplit(url).path) if url.startswith("file:///") else url).absolute())
