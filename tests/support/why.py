"""`kubectl cristat` on the lab's cluster, for tests of what it says about causes."""
import json

from support.control_plane import account, kubectl, pki
from support.cristat import run_to_end

# PID 1 ignores SIGTERM unless it has a handler. With this one, every stop ends in code 0.
POLITE = "trap 'exit 0' TERM; "
WAIT = "sleep 9999 & wait"


def ask(command, *flags, user=None, status=0, env=None):
    result = run_to_end(command, f"--kubeconfig={pki('admin.kubeconfig')}", *flags,
                        *([f"--as=system:serviceaccount:default:{user}"] if user else []),
                        env={"TZ": "UTC", **(env or {})}, seconds=60)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def why(*flags, **options):
    return json.loads(ask("why", *flags, "-o", "json", **options).stdout)


def problems(diagnosis):
    """Each as "CAUSE" or "CAUSE/ROOT_CAUSE"."""
    return ["/".join(filter(None, [finding["cause"], finding.get("rootCause")]))
            for finding in diagnosis["findings"] if finding["type"] == "Warning"]


def viewer(name, *namespaces):
    """A service account that has the role `view` in those namespaces."""
    account(name)
    for where in namespaces:
        kubectl("create", "rolebinding", name, "-n", where, "--clusterrole=view",
                f"--serviceaccount=default:{name}")
    return name


def probe(command, delay=1, failures=2):
    return {"exec": {"command": ["sh", "-c", command]}, "initialDelaySeconds": delay,
            "periodSeconds": 2, "timeoutSeconds": 1, "failureThreshold": failures}
