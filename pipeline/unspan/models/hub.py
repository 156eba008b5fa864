"""Which files a model has, in a folder or on the Hub, and why one cannot be opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from pickle import UnpicklingError

from huggingface_hub import file_exists, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from safetensors import SafetensorError

from unspan.core.errors import UnspanError, first_line


def first_held(path: str, revision: str | None, names: Sequence[str]) -> str | None:
    """When the Hub does not answer, its cache does. It follows a renamed id."""
    if Path(path).is_dir():
        return next((name for name in names if (Path(path) / name).is_file()), None)
    try:
        return next((name for name in names if _exists(path, name, revision)), None)
    except Exception:
        for name in names:
            if isinstance(try_to_load_from_cache(path, name, revision=revision), str):
                return name
        raise


def _exists(repository: str, name: str, revision: str | None) -> bool:
    """A mirror answers a plain 404, without the header by which the Hub says what is missing."""
    try:
        return file_exists(repository, name, revision=revision)
    except HfHubHTTPError as error:
        if error.response.status_code != HTTPStatus.NOT_FOUND:
            raise
        return False


@contextmanager
def opening(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if outage := _outage(error):
            raise UnspanError(f"Cannot open {what}: {outage}.") from error
        if not isinstance(error, OSError | ValueError | SafetensorError | UnpicklingError):
            raise
        if "trust_remote_code" in str(error):
            raise UnspanError(
                f"Cannot open {what} without running code that comes with it. If you trust that, "
                "set models.NAME.trust_remote_code to true."
            ) from error
        raise UnspanError(
            f"Cannot open {what}: {first_line(error)}. Check the name and the revision; a gated "
            "or private model needs `hf auth login`."
        ) from error


def _outage(error: BaseException | None) -> str | None:
    """The libraries wrap the cause in errors that speak of a wrong name."""
    while error:
        status = getattr(getattr(error, "response", None), "status_code", 0)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return "the Hub's rate limit is reached. Wait a few minutes, or run `hf auth login`"
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return f"the Hub answers with the error {status}. Try again later"
        if isinstance(error, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set, and the Hub's cache lacks it. Unset that variable"
        # By name, since the Hub's releases differ in their HTTP library.
        if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
            return "this machine is offline or cannot reach the Hub. Check the connection"
        error = error.__cause__
    return None
