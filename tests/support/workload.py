"""tests/lab/workload.cc, in a container."""
import pathlib

BINARY = pathlib.Path(__file__).parents[2] / "build/cristat-test-workload"


def run(pod, name, arguments, on_cpu=None, **resources):
    assert BINARY.exists(), "it is built by `./dev test`"
    pinned = "" if on_cpu is None else f"taskset -c {on_cpu} "
    return pod.run(name, f"exec {pinned}/workload {arguments}", mounts={"/workload": BINARY},
                   **resources)
