"""Decision trees for real tables: no encoding, right by default, and fast."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each loads on first use, so predicting never waits for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
