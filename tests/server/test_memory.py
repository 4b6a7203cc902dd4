"""What a large file costs Orthanc is given back."""

from tests.support import samples
from tests.support.server import wait_for


def test_the_memory_that_a_large_dose_report_took_is_given_back(start_server, corpus):
    server = start_server()
    server.check(samples.injection("Loads the models"))
    before = server.memory_mb()
    server.check(max(corpus.glob("dose/**/*.dcm"), key=lambda file: file.stat().st_size))
    assert server.memory_mb("VmHWM") > before + 150
    wait_for(lambda: server.memory_mb() < before + 100)


def test_a_requests_body_is_not_kept(start_server):
    server = start_server().settle()
    body, before = bytes(50 << 20), server.memory_mb()
    for path, status in [("/overread/x", 404), ("/overread/api/reviews", 413)] * 5:
        assert server.http.post(path, content=body).status_code == status
    wait_for(lambda: server.memory_mb() < before + 100, 20)
