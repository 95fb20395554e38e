"""A real Prometheus server, and promtool."""
import json
import subprocess
import urllib.parse

from support import parts
from support.process import Process
from support.web import WebServer, free_port


class Prometheus(Process, WebServer):
    """`jobs` maps each job's name to the server and the path that it scrapes."""

    def __init__(self, jobs, interval):
        program = parts.program("prometheus", "Debian's prometheus")
        super().__init__("prometheus")
        self.port = free_port()
        (self.folder / "config.yaml").write_text(json.dumps({
            "global": {"scrape_interval": interval},
            "scrape_configs": [{"job_name": job, "metrics_path": path,
                                "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
                               for job, (server, path) in jobs.items()]}))
        self.command = [program, f"--config.file={self.folder}/config.yaml",
                        f"--storage.tsdb.path={self.folder}/data",
                        f"--web.listen-address=127.0.0.1:{self.port}"]

    def is_up(self):
        return self.status("/-/ready") == 200

    def query(self, expression):
        """Gives each value by the values of its labels, these in the order of their names."""
        reply = self.text("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return {tuple(value for _, value in sorted(row["metric"].items())): float(row["value"][1])
                for row in json.loads(reply)["data"]["result"]}


def promtool_complaints(text):
    """Gives promtool's remarks on style. Text that it cannot parse fails the test."""
    program = parts.program("promtool", "Debian's prometheus")
    result = subprocess.run([program, "check", "metrics"], input=text, capture_output=True,
                            text=True)
    assert result.returncode in (0, 3), result.stderr  # 3: parsed, with remarks
    return result.stderr.splitlines()
