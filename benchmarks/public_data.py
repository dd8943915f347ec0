"""Where the public data sets lie: in $EMBR_DATA, or in shared/data beside the checkout."""

import os
from pathlib import Path

DATA = Path(os.environ.get("EMBR_DATA", Path(__file__).parents[2] / "shared" / "data"))
