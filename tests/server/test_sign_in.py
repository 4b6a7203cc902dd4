"""Behind a real nginx, configured as docs/pacs.md says."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support import samples
from tests.support.server import free_port, wait_for

MANUAL = Path(__file__).parents[2] / "docs" / "pacs.md"
SECRET = "a-secret-of-some-length"
ACCESS = {
    "Proxy": {"Secret": SECRET},
    "ReviewerGroups": ["physics"],
    "AdministratorGroups": ["it"],
    "Administrators": ["proxy"],
}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  # Stands in for the single sign-on service.
  map $cookie_session $person { a "Åsa Müller"; b bob; default ""; }
  map $cookie_session $member { a "staff, physics"; default staff; }
  server {
    listen 127.0.0.1:%d;
    location = /sign-in { proxy_pass http://127.0.0.1:$server_port/who; proxy_pass_request_body off;
      proxy_set_header Content-Length ""; }
    location = /who {
      if ($person = "") { return 401; }
      add_header Remote-User $person;
      add_header Remote-Groups $member;
      return 200;
    }
    %s
  }
}
"""


@pytest.fixture(scope="module")
def server(start_module_server):
    users = {"AuthenticationEnabled": True, "RegisteredUsers": {"script": "s", "proxy": "password"}}
    return start_module_server({"Access": ACCESS}, **users).settle()


@pytest.fixture(scope="module")
def proxy(server, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8042", server.url).replace("SECRET", SECRET)
    (folder / "nginx.conf").write_text(NGINX % (port, location))
    program = shutil.which("nginx", path="/usr/sbin:/usr/bin")
    with (
        subprocess.Popen([program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as nginx,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}/overread/api",
            transport=httpx.HTTPTransport(retries=8),
        ) as client,
    ):
        try:
            wait_for(lambda: client.get("/me").status_code == 401)
            yield client
        finally:
            nginx.terminate()


def review(client, report, path="", **headers):
    path = f"{path}/reports/{report['id']}/reviews"
    return client.post(path, json={"verdict": "confirmed"}, headers=headers).status_code


def test_the_signed_in_user_is_named_and_has_the_rights_of_their_groups(server, proxy):
    report = server.check(samples.injection("Signed in", samples.SLIPPED_MBQ))
    assert review(proxy, report, Cookie="session=b") == 403
    assert review(proxy, report, Cookie="session=a", Origin=str(proxy.base_url)) == 200
    assert server.get(f"/overread/api/reports/{report['id']}/history")[-1]["user"] == "Åsa Müller"
    me = proxy.get("/me", headers={"Cookie": "session=a"}).json()
    assert (me["may_review"], me["may_administer"]) == (True, False)


def test_a_forged_header_names_nobody(server, proxy):
    report = server.check(samples.injection("Forged", samples.SLIPPED_MBQ))
    forged = {"Remote-User": "eve", "Remote-Groups": "physics"}
    assert review(proxy, report, Cookie="session=b", **forged) == 403
    for secret in ({}, {"Overread-Proxy-Secret": "a-guess-of-some-length"}):
        assert review(server.http, report, "/overread/api", **forged, **secret) == 403
    assert server.report(report["source"])["review"] == "open"


def test_a_request_that_the_proxy_left_unnamed_has_not_the_proxys_own_rights(server):
    def may_administer(**headers):
        answer = server.http.get("/overread/api/me", auth=("proxy", "password"), headers=headers)
        return answer.json()["may_administer"]

    assert may_administer()
    assert not may_administer(**{"Overread-Proxy-Secret": SECRET})


def test_the_authorization_plugins_patterns_cover_every_route_and_no_other(server):
    patterns = json.loads(re.search(r"```json\n(\[.*?)```", MANUAL.read_text(), re.DOTALL)[1])

    def is_covered(method, path):
        return any(one == method and re.fullmatch(pattern, path) for one, pattern, _ in patterns)

    routes = [("get", "/overread"), ("get", "/overread/static/main.js")]
    for path, methods in server.get("/overread/api/openapi.json")["paths"].items():
        routes += [(method, re.sub(r"{.*?}", "0a1b-2c", path)) for method in methods]
    assert [route for route in routes if not is_covered(*route)] == []
    assert not is_covered("get", "/instances/0a1b-2c/file")
