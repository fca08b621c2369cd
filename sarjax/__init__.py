"""A differentiable SAR ship simulator that streams labelled tensors into anyone's model.

`__init__.pyi` lists the public names. Each is imported on first use, so that the command line
starts at once and can configure JAX before it loads.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
