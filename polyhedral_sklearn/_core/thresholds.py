"""Every number that steers the default solver, with its reason.

Sizes choose among algorithms for the same problem. None changes the objective.
"""

# Up to this many rows, exact answers cost milliseconds. Every form of a kernel then
# gives the same model to rounding, and not just within the gap.
EXACT_ROWS = 1024

# The ball

FENCE = 3  # a row this many times as far out as nine in ten others is wild

# One face

GAP = 1e-3  # the relative duality gap at which every iteration may stop
OPTIMAL = 1e-15  # a gap of rounding alone, which a factorisation reaches for free
PILOT_GAP = 0.1  # enough for a face that only shows which rows matter
MOST_COST = 1e12  # beyond this price of slack, the regulariser is lost in rounding
REACH = 0.1  # rows this near to the margin are likely to end up on it
FIRST_ROWS = 64  # of each side, in the first working set
DIRECT_ROWS = 640  # a Cholesky factorisation of more costs more than iterating
PILOT_ROWS = 8192  # a face for this many rows is a good start for any number
TYPICAL_PRODUCTS = 100  # that conjugate gradients need for one face
FACTOR_SPEED = 10  # a flop of a factorisation is this much faster than of a product
MOST_DOUBT = 0.05  # float32 values may serve while scores move by less than this
MOST_STEPS = 500  # of any loop that ends much sooner unless rounding stalls it

# Memory. These are fixed, so that the size of the cache cannot change the model.

TILE = 512  # a float32 tile of this side stays near the processor's cache
TILED_ROWS = 11_000  # the tiles of this many rows about fill the default cache
HELD_VALUES = 2**24  # in any dense array of work space

# The search for more faces

FOLDS = 5
FEWEST_ROWS = 40  # with fewer, held-out rows tell nothing
HELD_OUT_ROWS = 1000  # folds are held out in turn until there are this many
SAMPLE_ROWS = 32_768  # the descent's batches do not come round to more
KERNEL_SAMPLE_ROWS = 8192  # where each row costs a row of kernel values
KERNEL_RANK = 128  # coordinates in a kernel's space; a face that needs more stays one
WHITENED_COLUMNS = 1024  # decorrelating more would cost more than the descent
MOST_DESCENDED = 128  # more faces are added one at a time, where errors remain
FIRST_CLASSES = 8  # enough to show whether more faces help, before all are searched
OVERFIT = 0.02  # more errors on held-out rows than on training rows, as a share
SOFTER = 3  # times γ: a tenth of the cost, for many classes whose faces overfit
CLEARLY = 1.0  # standard errors by which a model must win, to unseat a preferred one
BENT = 2.5  # standard errors of bend in a face's residuals that call for a search
OWED_MARGIN = 0.5  # of γ: soft faces keep about this much on γ-separable rows

# Verdicts

CLEAR = 1e-9  # a score nearer to zero than this counts as an error
FEW_ERRORS = 0.08  # on clean rows, a descent errs on this share of the smaller side
FEW_ROWS = 16  # or on this many, at most
MOST_NODES = 1000  # the automatic budget: under a second in few dimensions,
NODE_DIMENSION = 35  # and half of it in this many, as a node costs their square
POOL_ROWS = 3072  # of each side that a node looks at; its errors on the rest join them
