"""Artificial prediction markets (Lay and Barbu, ICML 2010) as scikit-learn estimators."""

import lazy_loader

__version__ = "0.2.0"

# __init__.pyi lists the public names. Each is imported on first use, so that the command line
# and the Snakefile start without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# `import *` must not need the workflow extra.
__all__ = [name for name in __all__ if name not in ("read_study", "run_study")]
