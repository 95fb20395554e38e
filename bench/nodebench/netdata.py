"""Netdata as a peer: only its cgroup plugin, sampling each second, with its history on."""

import contextlib
import json
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from . import parts

PORT = 19999
CONFIGURATION = """
[global]
  run as user = root
  process scheduling policy = keep
  OOM score = keep
[db]
  mode = dbengine
  update every = 1
[directories]
  log = {folder}
  cache = {folder}
  lib = {folder}
  home = {folder}
[web]
  bind to = 127.0.0.1:{port}
[health]
  enabled = no
[ml]
  enabled = no
[statsd]
  enabled = no
[plugins]
  enable running new plugins = no
  cgroups = yes
  proc = no
  diskspace = no
  tc = no
  idlejitter = no
  timex = no
  statsd = no
  netdata monitoring = no
[plugin:cgroups]
  enable systemd services = no
  run script to rename cgroups matching = !*
  script to get cgroup network interfaces = /bin/true
"""
# With these it stores only what the recording has too, and each point only once.
SAME_FIGURES = """
  enable cpuacct cpu shares = no
  enable memory limits fail count = no
  enable blkio operations = no
  enable blkio throttle operations = no
  enable blkio queued operations = no
  enable blkio merged operations = no
  enable detailed memory = no
[db]
  storage tiers = 1
"""


def cgroups_sampled() -> int:
    """Counts the cgroups whose CPU it has sampled within the last few seconds."""
    with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/api/v1/charts", timeout=60) as reply:
        charts = json.load(reply)["charts"]
    return sum(name.startswith("cgroup_") and name.endswith(".cpu")
               and chart["last_entry"] > time.time() - 10 for name, chart in charts.items())


@contextlib.contextmanager
def running(containers: int, folder: Path, more_settings: str = "") -> Iterator[int]:
    """Gives its process ID, once it samples at least that many cgroups."""
    folder.mkdir()
    (folder / "netdata.conf").write_text(
        CONFIGURATION.format(folder=folder, port=PORT) + more_settings)
    command = ["env", "DO_NOT_TRACK=1", "netdata", "-D", "-c", str(folder / "netdata.conf")]
    with parts.running("netdata", command) as pid:
        parts.wait_until("Netdata's charts", lambda: cgroups_sampled() >= containers, pause_s=3)
        parts.say(f"Netdata samples {cgroups_sampled()} cgroups")
        yield pid
