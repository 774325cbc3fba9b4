from contextlib import closing

import pytest

from edge_fer import Recognizer
from edge_fer.sources import portraits
from edge_fer.sources.writer import write_video
from tests.brokers import Mosquitto
from tests.cab import Speaker
from tests.support import Collector, Service


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        for name in ("NOTIFY_SOCKET", "STATE_DIRECTORY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer()


@pytest.fixture(scope="session")
def demo_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "demo.avi"
    write_video(path, portraits.demo_stream(), portraits.FPS)
    return path


@pytest.fixture
def speaker(tmp_path):
    with closing(Speaker(tmp_path)) as opened:
        yield opened


@pytest.fixture
def broker():
    mosquitto = Mosquitto()
    yield mosquitto
    mosquitto.close()


@pytest.fixture
def start_service(tmp_path):
    """Starts `edge-fer run` on the test's own store, with the given settings text."""
    started = []

    def start(*arguments, settings="", **env):
        (tmp_path / "settings.toml").write_text(settings)
        places = ("--state-dir", tmp_path / "state", "--config", tmp_path / "settings.toml")
        started.append(Service(*places, *arguments, env=env))
        return started[-1]

    yield start
    for service in started:
        service.end(kill=True)


@pytest.fixture
def start_collector(tmp_path):
    """Starts `edge-fer collect` on a store of the test's own, and waits until it has subscribed."""
    started = []

    def start(url, *arguments, folder="fleet", wait=True):
        started.append(Collector("--mqtt", url, "--state-dir", tmp_path / folder, *arguments))
        return started[-1].said("Collecting" * wait)

    yield start
    for collector in started:
        collector.end(kill=True)
