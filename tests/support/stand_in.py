"""A runtime with no pods whose methods a test supplies, for calls that containerd cannot make."""
import concurrent.futures

import grpc

from support.cri import IMAGE_SERVICE, MESSAGE_LIMITS, RUNTIME_SERVICE, messages


def replying(reply):
    return lambda requests, context: iter([reply])


class StandIn(grpc.GenericRpcHandler):
    """`methods` maps a path to a function(requests, context) that yields replies, all as bytes."""

    def __init__(self, socket):
        self.socket = socket
        version = messages.VersionInfo(runtime_name="stand-in", runtime_version="1")
        self.methods = {
            RUNTIME_SERVICE + "Version": replying(version.SerializeToString()),
            RUNTIME_SERVICE + "ListPodSandbox": replying(b""),
            RUNTIME_SERVICE + "ListContainers": replying(b""),
            IMAGE_SERVICE + "ImageFsInfo": replying(b""),
        }

    def service(self, handler_call_details):
        method = self.methods.get(handler_call_details.method)
        return method and grpc.stream_stream_rpc_method_handler(method)

    def __enter__(self):
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(64), handlers=[self],
                                  options=MESSAGE_LIMITS)
        self.server.add_insecure_port(f"unix://{self.socket}")
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop(grace=None).wait()


def give_containers(runtime, count, annotation_bytes):
    """They were never started, and so need no cgroups."""
    pods = messages.PodList(items=[{"id": "pod", "metadata": {"name": "web"}}])
    containers = messages.ContainerList(items=[
        {"id": f"{number:064x}", "pod_id": "pod", "metadata": {"name": f"app-{number}"},
         "labels": {"app": "web"}, "annotations": {"note": "x" * annotation_bytes}}
        for number in range(count)])
    runtime.methods[RUNTIME_SERVICE + "ListPodSandbox"] = replying(pods.SerializeToString())
    runtime.methods[RUNTIME_SERVICE + "ListContainers"] = replying(containers.SerializeToString())
