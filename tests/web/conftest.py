import pytest

from tests.streams.rig import Rig
from tests.web.service import Client, Service


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("serve") / "state") as service:
        yield service
        assert "Traceback" not in service.output, service.output


@pytest.fixture(scope="package")
def worker(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("worker")) as rig:
        yield (worker := rig.worker().wait())
        assert "Traceback" not in worker.output, worker.output


@pytest.fixture
def embedded(service):
    return Client(service.url)


@pytest.fixture(params=["service", pytest.param("worker", marks=pytest.mark.broker)])
def api(request):
    """A client of each backend in turn."""
    client = Client(request.getfixturevalue(request.param).url, at_once=request.param == "service")
    if request.param == "worker":
        client.environment = {"TAGREUSE_BROKER": request.getfixturevalue("broker")}
    return client
