"""torch's zip files. The rest of the package uses only these names."""

from dict_runtime._files.archive import Archive, File, opened
from dict_runtime._files.checkpoints import ALLOWED
from dict_runtime._files.loading import load
from dict_runtime._files.saving import save
from dict_runtime._files.unpickling import Unpickler, without_gaps

__all__ = ["ALLOWED", "Archive", "File", "Unpickler", "load", "opened", "save", "without_gaps"]
