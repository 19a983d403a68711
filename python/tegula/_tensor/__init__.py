"""Tensors. Each name that a module here lists is reached as `tegula.NAME`.

The ops are those of `libraries/tensor`. A function here only gives one the signature that the array API has for it.
"""

from .activations import *
from .arranging import *
from .arrays import *
from .autograd import *
from .binary import *
from .creation import *
from .dispatch import *
from .distances import *
from .dtypes import *
from .elementwise import *
from .indexing import *
from .layers import *
from .pooling import *
from .products import *
from .reductions import *
from .tracing import *
from .unary import *
from .views import *
