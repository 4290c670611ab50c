"""Every price and threshold that can change an answer, each with its reason.

Prices are in nats, the unit of a natural log likelihood: a term that costs 3 nats is taken only if it makes
the data e^3 = 20 times as likely. `limits` has the sizes past which a run is refused.
"""

# Prices

#: Of each kind of change that a mechanism uses. Odds of 20 to 1 are "strong" evidence (Kass and Raftery).
CHANGE_COST = 3.0
#: Of letting a parent curve at all. Trying every size of basis is several tries, so it is above a change's.
CURVE_COST = 4.0
#: Of each spline function: twice AIC's price, since the functions are picked from the same data.
SPLINE_COST = 2.0
#: The paper's size. Above it an edge's price rises, so that false edges do not grow with the pairs tried.
FEW_VARIABLES = 6
#: What five-fold cross-validation can give a useless parent by luck; less leaves edges in pure noise.
KERNEL_CHANCE_GAIN = 8.0
#: The paper's weight of the dependence between mechanisms, in Eq. 3 and Eq. 4.
LAMBDA3 = 0.001
#: An arrow is settled from this probability: at most one in ten should be wrong.
SETTLED = 0.9

# The regression models

#: Variance added to every column. It keeps exact fits finite, and lies far below any measured noise.
JITTER = 1e-9
#: A domain's variance counts as at least this share of the pooled one, so that a log of it stays finite.
LEAST_VARIANCE_SHARE = 1e-3
#: The prior on a domain's noise variance weighs between this many rows: from nearly flat to a point.
NOISE_PRIOR_ROWS = (2.0, 1e4)
#: The grid of variance ratios is refined until it can miss the maximum by less than this, in nats.
GRID_ERROR = 0.05
#: Spline functions per parent. Eight follow a sine over three periods.
MOST_SPLINES = 8
#: Rows needed for each of them, the usual rule of thumb for a regression term.
ROWS_PER_SPLINE = 20
#: Under "additive" a curve has one even and one odd function at least.
LEAST_ADDITIVE_SPLINES = 2
#: Knots stay inside this quantile, and a spline is level beyond it, so that outliers get no leverage.
KNOT_QUANTILE = 0.005
#: Rows on which residuals are examined. More would cost time and hardly sharpen a third or fourth moment.
RESIDUAL_ROWS = 20_000
#: Of the histogram of residuals, in standard deviations: fine enough to see the edge of bounded noise.
SHAPE_BIN_WIDTH = 0.15
#: What that histogram can gain on Gaussian noise by luck, in nats.
CHANCE_SHAPE = 10.0

# The kernel model

#: Half the host's ten: every domain needs rows in each fold.
FOLDS = 5
#: Of the kernel regression, and the least variance of a residual feature: near the host's 0.01 for both.
KERNEL_RIDGE, NOISE_FLOOR = 0.03, 0.01
#: Kernel widths in median distances. The median is the usual scale, and twice it fits smooth mechanisms.
KERNEL_WIDTH = 2.0
#: With the domain as a parent the kernel is k + [same domain] (1 + share k): a shift, or a shift and a bend.
DOMAIN_SHARES = (0.0, 0.03)
#: Rows from which landmarks are picked, the highest rank, and the variance left out. Together they keep
#: the score within 0.002 nats per row of the dense one.
LANDMARK_ROWS, MOST_RANK, RANK_TOLERANCE = 300, 80, 1e-4

# The data

#: Below this share of its whole spread, a column's spread within domains is the rounding of float32.
LEAST_WITHIN_SPREAD = 1e-7
#: A column is knocked out in a domain if ties would make it constant there less often than this.
KNOCKOUT_CHANCE = 1e-3
#: Pairs (spans, tail): a value is a gross outlier if it lies so many spans beyond the data less such tails.
#: The first fence is 8 sd out for a Gaussian. The second, at 27 sd, holds where many cells have one code.
OUTLIER_FENCES = ((1.5, 0.02), (10, 0.1))
#: With fewer rows a 2% tail holds no row, so nothing is called an outlier.
LEAST_OUTLIER_ROWS = 50
#: Beyond this share of the rows, outliers are the distribution and not exceptions to it.
MOST_OUTLIER_SHARE = 0.1
#: Only columns with a higher kurtosis are searched for outliers: to set them aside, and merely to warn.
SUSPECT_KURTOSIS, WILD_KURTOSIS = 4.0, 20.0
#: Autocorrelations are summed over at most this many lags.
MOST_LAGS = 1_000

# The search

#: Scores are rounded to this step, so that rounding noise cannot decide a tie.
RESOLUTION = 2.0**-24
#: New partners per variable in each round of a narrowed search: twice a sparse graph's degree.
CANDIDATES_PER_ROUND = 6
#: Orientations are enumerated up to this many free edges and parent sets, which takes about 0.1 s.
EXACT_EDGES, EXACT_PARENT_SETS = 15, 2048
#: Beyond that, blocks of this many edges are sampled so many times; probabilities are then good to 0.1.
BLOCK_EDGES, SWEEPS = 8, 50
#: Edges that are surer than this are not sampled again, and graphs closer than this, in nats, are tied.
NEGLIGIBLE = 1e-3
#: The bootstrap draws runs this many correlation times long; e^-3 of the dependence is then cut.
BLOCK_CORRELATION_TIMES = 3
#: Half of a smaller domain would have no spread.
LEAST_HALVED_ROWS = 4
