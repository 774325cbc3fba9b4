"""Names for the arrays that pass between stages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# uint8: (height, width, 3) in BGR order, or (height, width) in grey.
Image: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
