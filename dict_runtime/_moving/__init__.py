"""Device maps for the tensors of one process. The rest of the package uses only these names."""

from dict_runtime._moving.finder import devices_of
from dict_runtime._moving.mover import remap
from dict_runtime._moving.moves import Location, Moves, map_location

__all__ = ["Location", "Moves", "devices_of", "map_location", "remap"]
