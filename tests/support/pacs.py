"""Real archives, a second Orthanc and DCMTK's dcmqrscp, and studies to put in them."""

import os
import socket
import subprocess
from datetime import date, timedelta
from io import BytesIO

from pydicom import dcmread, uid

from tests.support import samples
from tests.support.phantom import Phantom
from tests.support.server import Server, as_bytes, free_port, wait_for

DICOMWEB = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"
EAGER = {"Name": "pacs", "EveryMinutes": 0.005, "LookBackDays": 3, "RequestsPerMinute": 60_000}
NO_DELAY = {"TCP_NODELAY": "1"}
"""Without it, DCMTK waits 40 ms for each message."""


def in_study(instance, patient, days_ago=0, time="090000"):
    instance.PatientID = patient
    instance.StudyInstanceUID = uid.generate_uid(entropy_srcs=[patient, str(days_ago)])
    instance.StudyDate, instance.StudyTime = f"{date.today() - timedelta(days_ago):%Y%m%d}", time
    return instance


def exam(patient, days_ago=0, time="090000", activity_mbq=samples.USUAL_MBQ):
    return in_study(samples.injection(patient, activity_mbq), patient, days_ago, time)


def treatment(patient, days_ago=0, label="Breast left", slices=3):
    """A plan, its structure set and dose, and its CT. The target is on the left."""
    phantom = Phantom(patient)
    phantom.plan["RTPlanLabel"] = label
    for _ in range(slices):
        phantom.scan("HFS")
    made = [in_study(dcmread(BytesIO(file)), patient, days_ago) for file in phantom.files()]
    (outlined,) = made[1].ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    outlined.ReferencedSOPInstanceUID = made[0].StudyInstanceUID
    return made


def held_by(server):
    instances = server.get("/instances", expand="")
    return {one["MainDicomTags"]["SOPInstanceUID"] for one in instances}


class OrthancPacs(Server):
    def __init__(self, folder, our_port, **orthanc):
        known = {"us": ["ORTHANC", "127.0.0.1", our_port]}
        options = {"DicomAet": "PACS", "DicomModalities": known, "Plugins": [DICOMWEB], **orthanc}
        super().__init__(folder, plugin=False, env=NO_DELAY, **options)
        self.port = self.configuration["DicomPort"]

    def add(self, *instances):
        for instance in instances:
            self.upload(instance)


class DcmtkPacs:
    """It states no counts, no SOP classes and no modalities of a study."""

    def __init__(self, folder, our_port):
        self.folder, self.port, self.process = folder, free_port(), None
        (folder / "db").mkdir(parents=True)
        (folder / "config").write_text(
            f"NetworkTCPPort = {self.port}\nMaxPDUSize = 16384\nMaxAssociations = 16\n"
            f"HostTable BEGIN\nus = (ORTHANC, 127.0.0.1, {our_port})\nHostTable END\n"
            "VendorTable BEGIN\nVendorTable END\n"
            f"AETable BEGIN\nPACS {folder}/db RW (200, 1024mb) ANY\nAETable END\n"
        )

    def start(self):
        command = ["dcmqrscp", "--quiet", "--config", self.folder / "config"]
        self.process = subprocess.Popen(command, env=os.environ | NO_DELAY)
        return wait_for(self._listens) and self

    def add(self, *instances):
        files = [self.folder / f"{instance.SOPInstanceUID}.dcm" for instance in instances]
        for file, instance in zip(files, instances, strict=True):
            file.write_bytes(as_bytes(instance))
        command = ["dcmsend", "--call", "PACS", "127.0.0.1", str(self.port), *files]
        subprocess.run(command, check=True, env=os.environ | NO_DELAY)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def beside(pacs, our_port):
    """The arguments for a `Server` that knows this PACS as `pacs`, by DICOM and DICOMweb."""
    options = {"DicomModalities": {"pacs": ["PACS", "127.0.0.1", pacs.port]}}
    if isinstance(pacs, OrthancPacs):
        options["DicomWeb"] = {"Servers": {"pacs": [f"{pacs.url}/dicom-web/"]}}
        options["Plugins"] = ["/usr/share/orthanc/plugins/libOrthancPython.so", DICOMWEB]
    return options | {"DicomPort": our_port, "env": NO_DELAY}
