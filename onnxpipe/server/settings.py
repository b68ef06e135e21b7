"""What a server is started with, and how it says no."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """`max_batch` counts a request's texts, and `max_queue` the requests that wait for a model."""

    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = None
    origins: tuple[str, ...] = ()
    max_body_mb: float = 2
    max_audio_mb: float = 100
    max_batch: int = 2048
    max_queue: int = 256


class RefusalError(Exception):
    """An HTTP status with its reason. `code` and `param` are for OpenAI's error shape."""

    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
