"""Lets `yaml.safe_dump` write our values as it writes plain ones."""

from typing import Any

from dict_runtime._containers import Dict, List, columns
from dict_runtime._copy import plain_dict
from ivalue import Device


def join_yaml(yaml: Any) -> None:
    for dumper in {yaml.SafeDumper, getattr(yaml, "CSafeDumper", yaml.SafeDumper)}:
        dumper.add_multi_representer(
            Dict, lambda out, d: out.represent_dict(plain_dict(*columns(d)))
        )
        dumper.add_multi_representer(List, lambda out, members: out.represent_list(members))
        dumper.add_representer(Device, lambda out, device: out.represent_str(str(device)))
