"""Prometheus, metrics-server and prometheus-adapter on the lab's cluster, set up as shipped."""
import json
import os
import pathlib
import shutil
import subprocess

import yaml

from support import parts
from support.containerd import LAB
from support.control_plane import PACKAGING, account, https, kubectl, pki
from support.process import Process
from support.prometheus import Prometheus
from support.web import free_port


def shipped(path):
    return yaml.safe_load((PACKAGING / path).read_text())


def _prometheus_with_discovery():
    """Debian's, whose version ends in +ds, is built without that of Kubernetes."""
    for folder in os.get_exec_path():
        program = shutil.which("prometheus", path=folder)
        if program and "+ds" not in subprocess.getoutput(f"{program} --version"):
            return program
    return parts.lacking("needs a Prometheus that discovers nodes, such as conda-forge's")


class ClusterPrometheus(Prometheus):
    """It finds the cluster as it would from a pod. Only its intervals are shorter than shipped."""

    def __init__(self, *more_jobs, keep=(".+",)):
        super().__init__({}, "2s")
        self.command[0] = _prometheus_with_discovery()
        config = shipped("prometheus/prometheus.yaml")
        config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
        for job in config["scrape_configs"]:
            job["metric_relabel_configs"] = [
                {"action": "keep", "source_labels": ["__name__"], "regex": "|".join(keep)}]
        config["scrape_configs"] += more_jobs
        (self.folder / "config.yaml").write_text(json.dumps(config))
        shutil.copy(PACKAGING / "prometheus/rules.yaml", self.folder)

        secrets = pathlib.Path("/run/secrets/kubernetes.io/serviceaccount")  # the lab node's /run
        secrets.mkdir(parents=True, exist_ok=True)
        (secrets / "token").write_text(account("prometheus"))
        shutil.copy(pki("ca.crt"), secrets)
        if "prometheus" not in kubectl("get", "clusterrolebindings"):
            kubectl("create", "clusterrole", "prometheus", "--verb=get,list,watch",
                    "--resource=nodes,nodes/metrics,pods")
            kubectl("create", "clusterrolebinding", "prometheus", "--clusterrole=prometheus",
                    "--serviceaccount=default:prometheus")
        self.popen_options["env"] = {"KUBERNETES_SERVICE_HOST": "198.19.0.1",
                                     "KUBERNETES_SERVICE_PORT": "443"}


class ApiServer(Process):
    """One that the cluster's API server can pass calls on to."""

    def __init__(self, name):
        parts.optional_program(name)
        super().__init__(name)
        self.port = free_port()

    def is_up(self):
        try:
            return bool(https(self.port, "/healthz", as_admin=True))
        except OSError:
            return False


class MetricsServer(ApiServer):
    """With the shipped values. A later flag wins."""

    def __init__(self, *flags):
        super().__init__("metrics-server")
        self.command = [LAB / "metrics-server", str(self.port),
                        *shipped("metrics-server/values.yaml")["defaultArgs"], *flags]


class Adapter(ApiServer):
    def __init__(self, prometheus):
        super().__init__("prometheus-adapter")
        self.command = [
            "prometheus-adapter", f"--secure-port={self.port}", "--metrics-relist-interval=5s",
            "--metrics-max-age=1m", f"--prometheus-url=http://127.0.0.1:{prometheus.port}",
            f"--config={PACKAGING}/prometheus-adapter/config.yaml",
            f"--tls-cert-file={pki('server.crt')}", f"--tls-private-key-file={pki('server.key')}",
            *(f"--{use}-kubeconfig={pki('admin.kubeconfig')}"
              for use in ("lister", "authentication", "authorization"))]
