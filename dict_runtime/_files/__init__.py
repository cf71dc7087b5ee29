"""torch's zip files. The rest of the package uses only these names."""

from dict_runtime._files.loading import load
from dict_runtime._files.saving import save

__all__ = ["load", "save"]
