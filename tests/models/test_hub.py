"""Against a stand-in for the Hub, on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_api

from tests.pipeline.project import Project
from tests.tiny import save_model
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER
from unspan.models.pinning import locate
from unspan.models.settings import ModelSettings
from unspan.models.sources import Source

COMMIT = "a" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has org/new, which was org/old. With a `status`, it answers nothing else."""
    folder, state = save_model(tmp_path / "model"), SimpleNamespace(status=None, mirror=False)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file, headers, body = folder / self.path.rpartition("/")[2], {}, b""
            if state.status:
                status = state.status
            elif "/org/old/" in self.path:
                status, headers = 307, {"Location": self.path.replace("/old/", "/new/")}
            elif file.is_file():
                status, body = 200, file.read_bytes()
                headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}
            elif state.mirror:
                status = 404
            else:
                status, headers = 404, {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.server, address = server, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
        yield state
        server.shutdown()


def located(name):
    return locate("target", ModelSettings(hub=name, folder=NO_FOLDER, finetune=False))


@pytest.mark.parametrize("name", ["org/new", "org/old"])
def test_a_renamed_id_is_the_same_model(hub, name):
    assert located(name) == Source(name, COMMIT)


def test_a_mirror_serves_a_model_that_is_not_in_the_cache(hub):
    hub.mirror = True
    assert located("org/new") == Source("org/new", COMMIT)


@pytest.mark.parametrize(("status", "words"), [(429, "rate limit"), (503, "the error 503")])
def test_a_refusal_to_answer_is_named(hub, status, words):
    hub.status = status
    with pytest.raises(UnspanError, match=words):
        located("org/new")


def test_a_limit_that_is_reached_halfway_is_not_taken_for_missing_weights(hub):
    located("org/new")  # which leaves only the config in the cache
    hub.status = 429
    with pytest.raises(UnspanError, match="rate limit"):
        located("org/new")


def test_being_offline_is_named(hub, monkeypatch):
    hub.server.shutdown()
    hub.server.server_close()
    with pytest.raises(UnspanError, match="offline or cannot reach the Hub"):
        located("org/new")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UnspanError, match="HF_HUB_OFFLINE is set"):
        located("org/new")


@pytest.mark.slow
def test_the_default_model_opens_with_an_empty_cache(tmp_path):
    """From the Hub, or from the mirror that this machine is set up for."""
    Project(tmp_path).run("unspan", "init", "project")
    Project(tmp_path / "project").run("unspan", "check", HF_HUB_CACHE=str(tmp_path / "cache"))
    assert list((tmp_path / "cache").rglob("model.safetensors"))
