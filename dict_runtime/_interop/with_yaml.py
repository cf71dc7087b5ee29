"""Lets PyYAML write our values as it writes plain ones."""

from typing import Any

from dict_runtime._containers import Dict, List, columns
from dict_runtime._copy import plain_dict
from ivalue import Device


def write_our_values(yaml: Any) -> None:
    for name in ("SafeDumper", "Dumper", "CSafeDumper", "CDumper"):
        if dumper := getattr(yaml, name, None):
            dumper.add_multi_representer(Dict, _write_dict)
            dumper.add_multi_representer(List, lambda out, members: out.represent_list(members))
            dumper.add_representer(Device, _write_device)


def _write_dict(out: Any, entries: Dict[Any, Any]) -> object:
    return out.represent_dict(plain_dict(*columns(entries)))


def _write_device(out: Any, device: Device) -> object:
    return out.represent_data(str(device))  # as text it gets no anchor when it is there twice
