"""The harness of the black-box tests. It knows cristat only as its users do."""
import os

# gRPC's fork handlers can stall `subprocess`, and no child of ours uses gRPC before its exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

KiB = 1 << 10
MiB = 1 << 20
SECOND = 10**9  # in CRI's nanoseconds
