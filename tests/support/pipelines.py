"""Prometheus, metrics-server and prometheus-adapter, set up as shipped."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import urllib.parse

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


def _in_snake_case(settings):
    return {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in settings.items()}


def jobs_of(pod_monitor, port):
    """What the Prometheus Operator makes of it, for a pod that serves plain HTTP on loopback."""
    target = {"targets": [f"127.0.0.1:{port}"],
              "labels": {"__meta_kubernetes_pod_node_name": "node-1", "namespace": "kube-system",
                         "pod": "cristat-abcde", "container": "cristat", "endpoint": "https",
                         "job": "kube-system/cristat"}}
    switches = "honorLabels", "honorTimestamps", "trackTimestampsStaleness"
    return [{"job_name": endpoint["path"], "metrics_path": endpoint["path"],
             "static_configs": [target],
             "relabel_configs": [*map(_in_snake_case, endpoint["relabelings"])],
             "metric_relabel_configs": [*map(_in_snake_case,
                                             endpoint.get("metricRelabelings", []))],
             **_in_snake_case({name: endpoint[name] for name in switches if name in endpoint})}
            for endpoint in pod_monitor["spec"]["podMetricsEndpoints"]]


class LoopbackPrometheus(Prometheus):
    """With the shipped rules. It scrapes and evaluates twice a second."""

    def __init__(self, jobs):
        super().__init__({}, "500ms")
        (self.folder / "config.yaml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(PACKAGING / "prometheus/rules.yaml")], "scrape_configs": jobs}))

    def labels(self, expression):
        """Those of each series, but its name."""
        reply = self.text("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return [{name: value for name, value in row["metric"].items() if name != "__name__"}
                for row in json.loads(reply)["data"]["result"]]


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
