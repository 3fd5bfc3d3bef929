"""A run's first worker imports this while its parent is still checking the pipeline, to save time."""

import os
from importlib import import_module

from tidegate.spec.model import skip_descriptions

skip_descriptions()
# Arrow imports NumPy where there is one, whose threads would spin for a tenth of a second before they sleep.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

for module in ("runs.jobs", "engines.frame.kind", "engines.frame.engine"):
    import_module(f"tidegate.{module}")
