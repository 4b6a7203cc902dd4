"""The image, built and run by buildah with the compose files' environment. No engine is needed."""

import json
import os
import subprocess
from configparser import ConfigParser
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.deployment.launching import (
    CONTAINED,
    ROOT,
    STARTING_SECONDS,
    assert_checks_every_kind,
    launched,
    run,
)
from tests.support import traffic

PASSWORD = 'a "long" p@ss/word'
LOGIN = {"RegisteredUsers": {"admin": PASSWORD}}
COMPOSE_FILES = "compose.yaml", "compose.cluster.yaml"


class Image:
    def __init__(self, folder, base, checkout):
        self.folder = folder
        storage = "--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"
        self._buildah = "buildah", *storage
        empty = self.buildah("from", "scratch")
        self.buildah("add", empty, base, "/")
        self.buildah("commit", "--rm", empty, "base")
        options = "--isolation=chroot", "--format=docker", "--build-arg=BASE=localhost/base"
        self.buildah("build", *options, "-f", checkout / "docker/Dockerfile", "-t", "it", checkout)
        self.config = json.loads(self.buildah("inspect", "it"))["Docker"]["config"]
        self._container = self.buildah("from", "it")

    def buildah(self, *arguments):
        return run(*self._buildah, *arguments).strip()

    def command(self, arguments, environment=None, site=None):
        options = [f"--env={name}={value}" for name, value in (environment or {}).items()]
        options += [f"--volume={site}:/etc/overread:ro"] if site else []
        running = "run", "--isolation=chroot", *options, self._container, "--"
        return [*CONTAINED, *self._buildah, *running, *arguments]

    def launcher(self, folder, environment, **settings):
        """There is no network of its own, so the ports come as a site's settings."""

        def launch(http, dicom):
            site = {"HttpPort": http, "DicomPort": dicom, "Overread": settings}
            (folder / "site").mkdir()
            (folder / "site" / "orthanc.json").write_text(json.dumps(site))
            serving = [*self.config["Entrypoint"], *self.config["Cmd"]]
            return self.command(serving, environment, folder / "site")

        return launch


@pytest.fixture(scope="module")
def image(bare_debian, checkout, tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"), bare_debian, checkout)


def compose(file, **variables):
    command = ["docker-compose", "-f", ROOT / "docker" / file, "config"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def services(file, postgres_password="secret"):
    done = compose(file, OVERREAD_PASSWORD=PASSWORD, POSTGRES_PASSWORD=postgres_password)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("file", COMPOSE_FILES)
def test_compose_has_no_default_password_and_listens_on_this_machine(file):
    refusal = compose(file)
    published = [port for one in services(file).values() for port in one.get("ports", [])]

    assert refusal.returncode != 0
    assert "choose a password" in refusal.stderr
    assert published
    assert all("127.0.0.1" in str(port) for port in published)


def test_it_is_not_root_and_has_no_torch(image):
    asking = "import os, importlib.util as u; print(os.getuid(), u.find_spec('torch'))"

    assert run(*image.command(["python", "-c", asking])).split() == ["4710", "None"]
    assert "/data" in image.config["Volumes"]


def test_it_refuses_to_start_without_a_password(image):
    done = subprocess.run(image.command(image.config["Entrypoint"]), capture_output=True, text=True)

    assert done.returncode != 0
    assert "Set OVERREAD_PASSWORD" in done.stderr


def test_one_node_checks_and_is_healthy_only_while_it_runs(image, tmp_path):
    environment = services("compose.yaml")["orthanc"]["environment"]
    health = image.command(image.config["Healthcheck"]["Test"][1:], environment, tmp_path / "site")

    with launched(tmp_path, image.launcher(tmp_path, environment), **LOGIN) as server:
        assert_checks_every_kind(server)
        assert httpx.get(f"{server.url}/overread/api/reports", trust_env=False).status_code == 401
        run(*health)

    assert subprocess.run(health, capture_output=True).returncode != 0


def test_two_nodes_and_a_worker_share_postgresql(image, postgres, tmp_path):
    environment = services("compose.cluster.yaml", postgres.password)["worker"]["environment"]
    for name in ("OVERREAD_DATABASE", "OVERREAD_ORTHANC_INDEX"):
        here = f"@127.0.0.1:{postgres.port}/{postgres.create_database()}"
        environment[name] = environment[name].partition("@postgres/")[0] + here

    with ExitStack() as running:
        nodes = []
        for name in ("first", "second"):
            own = environment | {"OVERREAD_NODE": name}
            launch = image.launcher(tmp_path / name, own, CheckInProcess=False)
            nodes.append(running.enter_context(launched(tmp_path / name, launch, **LOGIN)))
        environment["OVERREAD_WORKS_FOR"] = nodes[0].url.removeprefix("http://")
        worker = subprocess.Popen(
            image.command([*image.config["Entrypoint"], "worker"], environment)
        )
        running.callback(worker.wait)
        running.callback(worker.kill)

        ct = nodes[0].upload(traffic.ct_report(9))["ID"]
        injection = nodes[1].upload(traffic.injection(9))["ID"]

        assert set(nodes[1].settle(STARTING_SECONDS).report(ct)["sources"]) == {ct, injection}


SANDBOX = """
    root=$0 writable=$1 user=$2 && shift 2
    mount --bind "$root" "$root" && mount --bind "$root$writable" "$root$writable"
    mount -t proc proc "$root/proc" && mount -t tmpfs tmp "$root/tmp"
    mount --rbind /dev "$root/dev" && mount -o remount,bind,ro "$root"
    exec chroot "$root" setpriv --reuid "$user" --regid "$user" --init-groups --no-new-privs \
        --pdeathsig KILL "$@"
"""


def test_the_systemd_units_command_works_with_debians_orthanc(image, tmp_path):
    """With the unit's user, environment and read-only system. The image has the manual's paths."""
    root = Path(image.buildah("mount", image.buildah("from", "it")))
    (file,) = root.glob("opt/overread/lib/python3*/site-packages/overread/install/deploy/*.service")
    unit = ConfigParser(interpolation=None)
    unit.read(file)
    service = unit["Service"]

    def sandboxed(*command, **variables):
        inside = root, service["ReadWritePaths"], service["User"], "env", "-i"
        variables |= {"PATH": "/usr/sbin:/usr/bin", "HOME": "/var/lib/orthanc"}
        words = (f"{name}={value}" for name, value in variables.items())
        return [*CONTAINED, "bash", "-ec", SANDBOX, *inside, *words, *command]

    def launch(http, dicom):
        ours, debians = (root / "etc/orthanc" / name for name in ("overread.json", "orthanc.json"))
        run(
            *CONTAINED,
            "chroot",
            root,
            "/opt/overread/bin/overread",
            "install",
            "--yes",
            "/etc/orthanc",
        )
        added = json.loads(ours.read_text())
        added["Overread"]["CheckInProcess"] = False
        ours.write_text(json.dumps(added))
        theirs = debians.read_text().replace('// "Sample" : 1024', '"OverreadStatus": 4710')
        debians.write_text(theirs.replace(": 8042", f": {http}").replace(": 4242", f": {dicom}"))
        return sandboxed("Orthanc", "/etc/orthanc/")

    with launched(tmp_path, launch) as server:
        assert server.status()["heartbeat"] is None
        command = sandboxed(*service["ExecStart"].split(), OVERREAD_ORTHANC=server.url)
        with subprocess.Popen(command, umask=int(service["UMask"], 8)) as worker:
            try:
                assert_checks_every_kind(server)
            finally:
                worker.kill()
