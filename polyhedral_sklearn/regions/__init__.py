"""Using a learned region: bound its false accepts, optimise over it, find the way in.

The region is where a two-class model predicts its `inside_class_`.
"""

from ._box import largest_box
from ._minimize import minimize
from ._nearest import nearest_inside
from ._threshold import limit_false_accepts

__all__ = ["largest_box", "limit_false_accepts", "minimize", "nearest_inside"]
