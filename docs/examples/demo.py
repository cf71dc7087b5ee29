"""A tour that needs neither torch nor a GPU: a device map, a cluster, and a broken cluster."""

from pathlib import Path

from dict_runtime import Cluster, Device, DeviceMap, Dict

HERE = Path(__file__).parent

print("A Dict[Device, Device] can be indexed, and refuses what does not fit.")
devices = Dict[Device, Device]({Device("cuda:0"): Device("cuda:1")})
print(f"  cuda:0 goes to {devices[Device('cuda:0')]}")
try:
    devices[Device("cuda:1")] = "cuda:0"  # type: ignore[assignment]
except TypeError as error:
    print(f"  {error}")

print("\nA DeviceMap takes any spelling of a device, and stays one-to-one.")
forward = DeviceMap(devices).merge({"GPU:1": 0})
print(f"  {forward}")
try:
    forward[2] = 0
except ValueError as error:
    print(f"  {error}")

print("\nA Cluster plans a whole job: here parameter_server.toml.")
cluster = Cluster.load(HERE / "parameter_server.toml")
cluster.check()
print(f"  {cluster}")
for name in ("trainer0", "trainer1", "trainer63"):
    print(f"  {name}: {cluster.device_maps(name)}")

print("\nIt finds every problem before any worker starts: here broken.toml.")
for problem in Cluster.load(HERE / "broken.toml").problems():
    print(f"  {problem}")
