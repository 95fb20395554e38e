"""A real S3 bucket, mounted as a CSI driver would: SeaweedFS on loopback, and rclone over FUSE."""
import contextlib
import json
import os
import secrets

from support import parts
from support.process import Process, run
from support.wait import eventually
from support.web import free_port


class SeaweedFs(Process):
    """It is up at once, and serves some seconds later."""

    def __init__(self):
        super().__init__("weed")
        self.popen_options["cwd"] = self.folder
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [f"{part}.port{protocol}" for part in ("s3", "master", "volume", "filer")
                 for protocol in ("", ".grpc")]
        ports = dict(zip(names, ports))
        key = secrets.token_hex()
        (self.folder / "s3.json").write_text(json.dumps({"identities": [{
            "name": "test", "actions": ["Admin"],
            "credentials": [{"accessKey": "test", "secretKey": key}]}]}))
        # It takes no settings from this machine's user.
        self.rclone = [
            "env", "-i", f"PATH={os.environ['PATH']}", f"HOME={self.folder}",
            parts.program("rclone", "rclone"), "--config=", "--s3-provider=SeaweedFS",
            f"--s3-endpoint=http://127.0.0.1:{ports['s3.port']}", "--s3-access-key-id=test",
            f"--s3-secret-access-key={key}"]
        self.command = [
            parts.program("weed", "conda-forge's seaweedfs"), "server", f"-dir={self.folder}",
            "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json",
            "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
            "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0",
            *(f"-{name}={port}" for name, port in ports.items())]

    def is_up(self):
        return True

    def make_bucket(self, name):
        eventually(lambda: run(*self.rclone, "mkdir", f":s3:{name}", "--retries=1",
                               "--low-level-retries=1"), seconds=60)

    def close(self):
        if self.child:
            self.child.kill()
            self.child.wait()


class BucketMount(Process):
    """With no cache of files, rclone refuses to seek in, append to or rewrite one."""

    def __init__(self, server, bucket, path, user):
        super().__init__("rclone")
        if not os.path.exists("/dev/fuse"):
            parts.lacking("needs /dev/fuse")
        parts.program("fusermount", "fuse3")
        self.path = path
        self.command = [*server.rclone, "mount", f":s3:{bucket}", path, "--vfs-cache-mode=off",
                        "--dir-cache-time=5s", "--allow-other", f"--uid={user}"]

    def is_up(self):
        return self.path.is_mount()

    def close(self):
        with contextlib.suppress(AssertionError):
            run("umount", "--lazy", self.path)
        super().close()
