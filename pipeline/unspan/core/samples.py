"""One text's sampled spans as an array, since a large forget set has millions."""

import numpy as np
from numpy.typing import NDArray

from unspan.core.tokens import AnchorSpans, Range

# (samples, 3): an anchor's position, and a span's start and end.
Samples = NDArray[np.int32]
NO_SPAN: Range = (-1, -1)


def as_samples(spans: AnchorSpans) -> Samples:
    rows = [(anchor, *(span or NO_SPAN)) for anchor, drawn in spans.items() for span in drawn]
    return np.array(rows, dtype=np.int32).reshape(-1, 3)
