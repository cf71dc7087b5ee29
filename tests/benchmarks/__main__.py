"""Prints the table of docs/performance.md. Arguments pick the parts whose titles hold them."""

import sys

from tests.benchmarks import archives, clusters, containers, copies, operators, values
from tests.benchmarks.harness import SIZES, report, summary

PARTS = {
    "Dict, by key type": containers.by_key_type,
    "Dict, by value type": containers.by_value_type,
    "Other methods of Dict[str, int]": containers.other_methods,
    "List[int]": containers.lists,
    "Deep copies (up to 100,000)": copies.deep_copies,
    "Plain data (up to 100,000)": copies.plain_data,
    "Files": copies.files,
    "With torch": copies.with_torch,
    "DeviceMap": containers.device_maps,
    "Single values": values.single_values,
    "Fingerprints": values.fingerprints,
    "Boxed operators": operators.boxed,
    "Archives: programs on dicts (up to 100,000)": archives.programs,
    "Archives: models": archives.models,
    "Cluster": clusters.clusters,
    "Whole processes": clusters.commands,
}

print("| Operation | Against |", " | ".join(f"{size:,}" for size in SIZES), "| Plain | Target |")
print("|---|---|" + "--:|" * 5)
for title, cases in PARTS.items():
    if any(word.lower() in title.lower() for word in sys.argv[1:] or [""]):
        report(title, cases())
summary()
if not sys.argv[1:]:
    clusters.memory()
    archives.memory()
    archives.first_in_a_process()
