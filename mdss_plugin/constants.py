"""Every price and threshold that can change an answer, each with its reason.

Prices are in nats, the unit of a natural log likelihood: a term that costs 3 nats is taken only if it makes
the data e^3 = 20 times as likely. `limits` has the sizes past which a run is refused.
"""

# Floating point

#: Added to what may be 0, so that a log or a quotient stays finite.
TINY = 1e-300
#: The price of what cannot be. Infinity would give NaN where it meets a 0 or another infinity.
IMPOSSIBLE = 1e300

# Prices

#: Of each kind of change that a mechanism uses. Odds of 20 to 1 are "strong" evidence (Kass and Raftery).
CHANGE_COST = 3.0
#: Of one domain's departure from the baseline, beside the log of the number of domains: the same odds.
DEPARTURE_COST = 3.0
#: Of random intercepts in stage 2. It is negative: 4 to 1 that a mean differs, as in most real tables. At
#: even odds a chance coincidence of two domains passes for invariance, and settles a wrong arrow.
MEAN_PRIOR = -1.4
#: Of letting the intercepts follow the parents' domain means. It caps what a mismatch of slopes can claim.
MUNDLAK_COST = 3.0
#: The prior variance of that term's weights, on standardised columns: as large as a weight itself.
MUNDLAK_VARIANCE = 1.0
#: Of noise that is not Gaussian, and of noise whose spread follows the parents. Each is about two free
#: parameters, which gain 6 nats by luck once in 400 times.
SHAPE_COST = SPREAD_COST = 6.0
#: Stage 1 prices free intercepts at what luck gives this often, so that 100 variables show no false shift.
FALSE_SHIFT_CHANCE = 1e-4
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
#: More than Eq. 3 or Eq. 4 can gain from one cell, since `JITTER` and `NOISE_FLOOR` bound every variance.
MOST_GAIN_PER_CELL = 1000.0
#: An arrow is settled from this probability: at most one in ten should be wrong.
SETTLED = 0.9
#: The upper end of a 95% interval: as a share, and as a standard normal's quantile.
INTERVAL_LEVEL, INTERVAL_Z = 0.975, 1.96

# The probabilities of directions

#: The partial correlation that real tables show even without an edge. No number of rows can beat it, so they
#: count as 1 / 0.03^2 = 1,100 at most.
STRAY_CORRELATION = 0.03
#: The prior sd of an edge's partial correlation. Real tables are dense, and most of their edges are weak.
TYPICAL_EDGE = 0.15
#: The domains' means count as at most so many independent points, since one trait can move many.
MOST_DOMAIN_POINTS = 2
#: The variance of a mechanism's shifts over that of its noise: equally likely, from invisible to dominant.
SHIFT_RATIOS = tuple(10 ** (step / 2) for step in range(-6, 4))
#: Domains that the plain score may set aside as experiments on one variable. More cost as much as a trait.
MOST_EXPERIMENTS = 3
#: Among so few domains, one that cuts an edge would bend the pooled line, so it is also fitted without each.
FEW_DOMAINS = 6
#: On real tables about one in twenty of the surest arrows is wrong, so the plain score claims no more.
MOST_SURE_BY_LINES = 0.95
#: The weight of the model's own likelihood where the model is seen to fit. The check can pass a wrong model,
#: so a cue that only the likelihood sees gives 0.95 at most.
MODEL_TRUST = 0.9
#: How often the check of the model fails a table that the model describes.
FALSE_MISFIT_CHANCE = 0.01
#: The share of the variables that may fail it, so that one odd column does not cost a large table its cues.
MOST_MISFIT_SHARE = 0.05
#: The table also fails if its tests together exceed their mean by this share and by so many sds. The tests
#: overlap, so simulated tables that the model describes reach 4 sds; the share spares a large table.
DIFFUSE_MISFIT = (0.5, 5.0)
#: A noise is tested against so many earlier variables. Farther ones would mostly dilute the test.
CHECKED_VARIABLES = 10
#: No continuous law puts more rows on one value. A Gaussian rounded to a quarter of its sd just does.
MOST_TIED_SHARE = 0.1
#: Above this partial correlation the noise is under a twentieth of the signal, as in a rounded formula.
COMPUTED_STRENGTH = 0.999
#: Candidate parents whose subsets are all scored. Each doubles the work, so a slow score stops at the first
#: figure, unless a variable has more neighbours.
LEAST_CANDIDATES, MOST_CANDIDATES = 6, 10
#: Up to here the sum over orders is exact, in about 0.05 s.
EXACT_ORDER_VARIABLES = 14
#: Above that, so many chains make so many sweeps, the first third unrecorded. Probabilities are good to 0.05.
CHAINS, SWEEPS = 32, 24
#: A cut is taken for an experiment from so many nats. Chance and a wrong model give less.
PLAIN_CUT = 20.0
#: A move of so many sds is a shift even if a domain's rows count as one, as those of a slow series may.
PLAIN_SHIFT = 4.0
#: Counting orders alone gives an edge with no cue odds of 2 to 1 in a short chain. Up to this it is a tie.
MOST_BY_COUNTING = 0.75
#: The most that an arrow may claim where a hidden cause or selected rows could fake it. It is then open.
MOST_SURE_IN_DOUBT = 0.8
#: A case-control study balances its outcome. So the other traits alone must give an arrow odds of 3 to 1.
LEAST_WITHOUT_BALANCE = 0.75
#: A curve or a noise shape must be worth so many nats per row. Trimming both tails of a sum gives as much.
FAINT_CUE = 0.02
#: And so many if it is skewed: what keeping the upper half of a Gaussian sum leaves, log(4 - 8 / pi) / 2.
FAINT_SKEWED_CUE = 0.187
#: The misfit of real tables, as chi-squared per row and degree of freedom: its median, and the sd of its log.
REAL_MISFIT = (1.5e-3, 0.9)
#: The same for a table that the model describes but for a small flaw, such as a cause measured with noise.
SLIGHT_MISFIT = 1e-4
#: The prior odds that the model describes a table without piles. Few real tables are without them.
ODDS_OF_FIT = 1.0
#: Below this trust the likelihood could move no probability by more, so it is not consulted.
LEAST_TRUST = 0.05
#: One wrong arrow makes the noise of its two ends dependent. With more that fail, orienting is skipped.
MOST_MENDED = 2
#: The noise of a real column with so many rows passes a test of normality half of the time.
NORMAL_ROWS = 150

# Hidden causes

#: Of taking an edge for a hidden common cause. Where the data cannot tell, that leaves 0.82, which is open.
LEANING_COST = 1.5
#: Neighbours of a variable that may be dropped or leant on. Each triples the work, and any more are kept.
MOST_LEANING_CANDIDATES = 5
#: Parents of a cause that are tried in every combination, as a rival to its noise. Each doubles the work.
MOST_RIVAL_PARENTS = 4
#: Without `hidden`, two paths that cancel within this p-value get a note. It misses one true pair in twenty.
LEAST_CANCELLING_CHANCE = 0.05
#: A factor must touch so many variables, each by this partial correlation. Any three fit one factor exactly.
LEAST_FACTOR_REACH, LEAST_LOADING = 4, 0.2
#: More could not be told from a dense graph, and each costs several searches.
MOST_FACTORS = 5
#: A variable keeps this much noise of its own, against the factors' part. Otherwise a factor can copy it.
LEAST_UNIQUE_SHARE = 0.005

# The regression models

#: Variance added to every column. It keeps exact fits finite, and lies far below any measured noise.
JITTER = 1e-9
#: A domain's variance counts as at least this share of the pooled one, so that a log of it stays finite.
LEAST_VARIANCE_SHARE = 1e-3
#: The prior on a domain's noise variance weighs between this many rows: from nearly flat to a point.
NOISE_PRIOR_ROWS = (2.0, 1e4)
#: Points at which the likelihood of the intercepts' variance is computed. More change it by under 0.05 nats.
MEAN_RATIO_STEPS = 12
#: Rounding to a column's finest step is taken to add at most this share to its variance.
MOST_ROUNDING_VARIANCE = 0.01
#: Heavy tails alone make variances differ, so a change of noise must pass a robust test too. At this level
#: a table of 50 variables fails it falsely once in 20 times.
EQUAL_NOISE_CHANCE = 0.001
#: Shifts count as driven together below this chance. A false alarm would throw all their evidence away.
DRIVER_CHANCE = 0.003
#: With fewer domains, not even a perfect rank correlation is rare.
LEAST_DRIVER_DOMAINS = 5
#: Parents under `min_strength` that are allowed for when a change is judged. Each costs a further fit.
MOST_WEAK_PARENTS = 5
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
#: In thinning weighted rows, those above this quantile are all kept, or one huge weight would leave no rows.
HEAVY_QUANTILE = 0.9
#: Of the density of residuals, in standard deviations: fine enough to see the edge of bounded noise.
SHAPE_BANDWIDTH = 0.12

# The fitted model

#: The prior sd of a weak parent's weight, in noise sds: the default `min_strength`, under which it lies.
WEAK_WEIGHT_SD = 0.1
#: An equation takes all variables that are known to come first if they need at most so many weights.
MOST_EARLIER_PARENTS = 12
#: With more parents, their products are not tried: the pairs grow with the square.
MOST_INTERACTING = 6
#: Spline functions of a fitted curve. Effects need its slopes, which the search's last functions only blur.
FITTED_SPLINES = 6
#: They are the smoothest of so many more, so that a step across each of two gaps in the data can be left out.
SPARE_SPLINES = 2
#: The noise is kept as the means of so many equally likely ranges. They hold 99.8% of a Gaussian's variance.
NOISE_QUANTILES = 100
#: Rows for an effect, and for each draw of the weights. Their own error is well under that of real data.
SIMULATED_ROWS, ROWS_PER_DRAW = 32_768, 4_096
#: Values that one simulation may compute: about a second, and 130 MB. Large models get fewer rows.
SIMULATED_VALUES = 2**24
#: A series has settled when this share of its start is left, and is followed for at most so many steps.
FORGOTTEN, MOST_SETTLING_STEPS = 0.003, 200
#: Draws of the weights. They are orthogonal, so the width of an interval is good to a few per cent.
COEFFICIENT_DRAWS = 64
#: Half the step, in sds, over which a slope is taken. Only a long one moves a mediator's level.
NUDGE, LEVEL_NUDGE = 0.01, 0.25
#: The same along a curve whose cause piles up. Two sds reach from either level of a fair coin to the other.
PILE_STEP = 2.0
#: Ways of turning a cause's open edges that are tried for the range of an effect.
MOST_PARENT_SETS = 256
#: Causal orders that are tried for the range of other answers. Each costs a factorisation.
MOST_RIVAL_ORDERS = 64
#: How often `fit` objects to a true graph, for each kind of objection.
FALSE_OBJECTION_CHANCE = 0.02

# Discrete children

#: Of the prior on each intercept and each weight per sd: Gelman's weakly informative scale for a logit.
LOGIT_PRIOR_SD = 2.5
#: Of the prior on one domain's own shift of the logits: two sds then span odds from 1:20 to 20:1.
LOGIT_SHIFT_SD = 1.5
#: BDeu's equivalent sample sizes. Its answers depend on that choice, so both usual ones are averaged.
#: They grow with the levels once the larger gives each under one row, or most levels would be expected empty.
TABLE_PRIOR_ROWS = (1.0, 10.0)
#: Prior rows per cell of a table that is shrunk towards independence: from a strong relation to a faint one.
SHRUNKEN_TABLE_ROWS = (0.3, 1.0, 3.0, 10.0)
#: A nominal child with more levels gets tables alone. A regression's work grows with the cube of its levels.
MOST_LOGIT_LEVELS = 20
#: Spline functions of a curved parent. A level says too little to pay for more than a hump or a step.
DISCRETE_SPLINES = 3
#: A regression with more weights is not tried: it would need thousands of rows per level, and seconds.
MOST_LOGIT_WEIGHTS = 150
#: The range of a count's overdispersion: from as good as Poisson, to nearly all zeros.
DISPERSIONS = (1e-3, 50.0)
#: Groups of rows with like predictions, in which a count's law meets a Gaussian. Deciles are usual.
COUNT_GROUPS = 10
#: With more discrete variables, the first search uses tables alone, which are ten times as quick.
FEW_DISCRETE = 10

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

#: Up to this share, dropping incomplete rows costs less than filling them does.
MOST_DROPPED_SHARE = 0.05
#: Imputations of the missing cells. Their mean keeps an eighth of the variance that one of them adds.
IMPUTATIONS = 8
#: Sweeps over the columns before the first imputation, and between two. With half of the information missing,
#: they leave a millionth of the start, and a correlation of 0.03.
FIRST_SWEEPS, SWEEPS_BETWEEN_IMPUTATIONS = 20, 5
#: With fewer shared rows than this, no test could join two variables, and only filled cells would.
LEAST_ROWS_TOGETHER = 10
#: Only a column at least this skewed within domains is transformed: the usual bound of "fairly symmetric".
LEAST_SKEW = 0.5
#: A transform makes a result harder to read. So it must gain more than luck gives, and this much per row.
TRANSFORM_COST, LEAST_TRANSFORM_GAIN = 5.0, 0.01
#: The weight of a column's own symmetry, against straight relations to the others. At Box and Cox's 1, a
#: skewed cause that acts linearly would be bent; at 0, nothing would decide for a column with weak edges.
SYMMETRY_WEIGHT = 0.1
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

# What a saved file may reveal

#: From this leverage, sums give a row's other values to a tenth of an sd. Skewed columns seldom reach it.
REVEALING_LEVERAGE = 0.99
#: No count or spread is stored for fewer rows. It is the usual rule for published tables.
LEAST_HIDDEN_ROWS = 3
#: Knots and the ends of curves are rounded to this share of an sd, since a quantile is some row's value.
STORED_STEP = 1 / 32

# The search

#: A further parent is scored only if a quick test credits it with this share of its price. The test treats
#: the domains more crudely than the score, so it gets a wide margin.
SCREENING_SHARE = 0.5
#: In quick estimates a domain's noise borrows so many rows from the others, so that its variance is finite.
NOISE_SHRINKAGE_ROWS = 4
#: The sketch may give so many domains lines of their own, if each has so many rows. The rest count as one
#: more. More would cost time, and fewer rows could not pay for a weight.
MOST_SKETCHED_DOMAINS, LEAST_SKETCHED_ROWS = 12, 30
#: Scores are rounded to this step, so that rounding noise cannot decide a tie.
RESOLUTION = 2.0**-24
#: New partners per variable in each round of a narrowed search: twice a sparse graph's degree.
CANDIDATES_PER_ROUND = 6
#: Microseconds per variable that a step may spend on turning edges under the full score: about what a sparse
#: graph needs. A dense or curved one would need minutes. A small graph gets the allowance of so many
#: variables.
TURNING_EFFORT, LEAST_EFFORT_VARIABLES = 10_000, 30
#: The bootstrap draws runs this many correlation times long; e^-3 of the dependence is then cut.
BLOCK_CORRELATION_TIMES = 3
#: Half of a smaller domain would have no spread.
LEAST_HALVED_ROWS = 4
