"""Device maps for PyTorch RPC: one map, or a whole cluster's."""

from dict_runtime._containers import DeviceMap, DeviceMapError
from dict_runtime.rpc._cluster import Cluster
from dict_runtime.rpc._errors import ClusterError, ClusterFileError
from dict_runtime.rpc._problems import Problem
from dict_runtime.rpc._route import Route
from dict_runtime.rpc._worker import Worker
from ivalue.runtime import publish

__all__ = [
    "Cluster",
    "ClusterError",
    "ClusterFileError",
    "DeviceMap",
    "DeviceMapError",
    "Problem",
    "Route",
    "Worker",
]

publish(globals())
