"""The costs and thresholds that several modules share, each with its reason.

Others are beside the code that uses them. Costs are in nats, the unit of a natural log
likelihood: a term that costs 3 nats is taken only if it makes the data e^3 = 20 times as likely. `limits` has
the sizes past which a run is refused.
"""

# Floating point

#: Added to what may be 0, so that a log or a quotient stays finite.
TINY = 1e-300
#: The cost of what cannot be. Infinity would give NaN where it meets a 0 or another infinity.
IMPOSSIBLE = 1e300

# Costs

#: Of each kind of change that a mechanism uses. Odds of 20 to 1 are "strong" evidence (Kass and Raftery).
CHANGE_COST = 3.0
#: Of one domain's departure from the baseline, beside the log of the number of domains: the same odds.
DEPARTURE_COST = 3.0
#: Of letting the intercepts follow the parents' domain means. It caps the evidence that comes from
#: a slope between domains that differs from the slope within them.
MUNDLAK_COST = 3.0
#: Of noise that is not Gaussian. That is about two parameters, which gain 6 nats by chance once in 400 times.
SHAPE_COST = 6.0
#: Of a noise variance that depends on the parents, which has two parameters too.
SPREAD_COST = 6.0
#: Free intercepts cost what chance gains with this probability, so that 100 variables show no false shift.
FALSE_SHIFT_CHANCE = 1e-4
#: Of letting a parent act nonlinearly. Several sizes of basis are tried, so it is above `CHANGE_COST`.
CURVE_COST = 4.0
#: The paper's size. Above it an edge's cost rises, so that false edges do not grow with the pairs tried.
FEW_VARIABLES = 6
#: The paper's weight of the dependence between mechanisms, in Eq. 3 and Eq. 4.
LAMBDA3 = 0.001
#: An arrow is settled from this probability: at most one in ten should be wrong.
SETTLED = 0.9
#: The upper end of a 95% interval: as a share, and as a standard normal's quantile.
INTERVAL_LEVEL, INTERVAL_Z = 0.975, 1.96

# The probabilities of directions

#: The variance of a mechanism's shifts over that of its noise: equally likely, from invisible to dominant.
SHIFT_RATIOS = tuple(10 ** (step / 2) for step in range(-6, 4))
#: The weight of the model's own likelihood where the model is seen to fit. The check can pass a wrong model,
#: so a cue that only the likelihood sees gives 0.95 at most.
MODEL_TRUST = 0.9
#: Up to here the sum over orders is exact, in about 0.05 s.
EXACT_ORDER_VARIABLES = 14
#: A move of so many sds is a shift even if a domain's rows count as one, as those of a slow series may.
PLAIN_SHIFT = 4.0
#: Below this trust the likelihood could move no probability by more, so it is not consulted.
LEAST_TRUST = 0.05

# Hidden causes

#: Of explaining an edge by latent confounding. Where the data cannot tell the two apart, the edge then has
#: the probability 0.82, which is not settled.
CONFOUNDING_COST = 1.5

# The regression models

#: Variance added to every column. It keeps exact fits finite, and lies far below any measured noise.
JITTER = 1e-9
#: A domain's variance counts as at least this share of the pooled one, so that a log of it stays finite.
LEAST_VARIANCE_SHARE = 1e-3
#: Spline functions per parent. Eight follow a sine over three periods.
MOST_SPLINES = 8
#: Rows needed for each of them, the usual rule of thumb for a regression term.
ROWS_PER_SPLINE = 20
#: Knots stay inside this quantile, and a spline is level beyond it, so that outliers get no leverage.
KNOT_QUANTILE = 0.005
#: Rows on which residuals are examined. More would cost time and hardly sharpen a third or fourth moment.
RESIDUAL_ROWS = 20_000

# The fitted model

#: The prior sd of a weak parent's weight, in noise sds: the default `min_strength`, under which it lies.
WEAK_WEIGHT_SD = 0.1
#: The noise is kept as the means of so many equally likely ranges. They hold 99.8% of a Gaussian's variance.
NOISE_QUANTILES = 100
#: Rows for an effect, and for each draw of the weights. Their own error is well under that of real data.
SIMULATED_ROWS, ROWS_PER_DRAW = 32_768, 4_096
#: Draws of the weights. They are orthogonal, so the width of an interval is good to a few per cent.
COEFFICIENT_DRAWS = 64
#: Half the step, in sds, over which a slope is taken: short, or long enough to move a discrete mediator.
NUDGE, LEVEL_NUDGE = 0.01, 0.25
#: The same along a curve whose cause has a point mass. Two sds span the two values of a fair coin.
POINT_MASS_STEP = 2.0

# Discrete children

#: Of the prior on each intercept and each weight per sd: Gelman's weakly informative scale for a logit.
LOGIT_PRIOR_SD = 2.5
#: Of the prior on one domain's own shift of the logits: two sds then span odds from 1:20 to 20:1.
LOGIT_SHIFT_SD = 1.5
#: A nominal child with more levels gets tables alone. A regression's work grows with the cube of its levels.
MOST_LOGIT_LEVELS = 20
#: A regression with more weights is not tried: it would need thousands of rows per level, and seconds.
MOST_LOGIT_WEIGHTS = 150
#: The range of a count's overdispersion: from as good as Poisson, to nearly all zeros.
DISPERSIONS = (1e-3, 50.0)

#: With fewer times, taking off a unit's mean biases the weight of its past by over a twentieth.
LONG_PANEL = 30

# The data

#: Up to this share, dropping incomplete rows costs less than imputing them does.
MOST_DROPPED_SHARE = 0.05
#: Imputations of the missing cells. Their mean keeps an eighth of the variance that one of them adds.
IMPUTATIONS = 8
#: With fewer shared rows than this, no test could join two variables, and only imputed cells would.
LEAST_ROWS_TOGETHER = 10
#: Only columns with a higher kurtosis are searched for outliers: to set them aside, and merely to warn.
SUSPECT_KURTOSIS, WILD_KURTOSIS = 4.0, 20.0

# What a saved file may reveal

#: No count or spread is stored for fewer rows. It is the usual rule for published tables.
LEAST_HIDDEN_ROWS = 3
#: Knots and the ends of curves are rounded to this share of an sd, since a quantile is some row's value.
STORED_STEP = 1 / 32

# The search

#: A further parent is scored only if a quick test credits it with this share of its cost. The test treats
#: the domains more crudely than the score, so it gets a wide margin.
SCREENING_SHARE = 0.5
#: In quick estimates a domain's noise borrows so many rows from the others, so that its variance is finite.
NOISE_SHRINKAGE_ROWS = 4
#: Scores are rounded to this step, so that rounding noise cannot decide a tie.
RESOLUTION = 2.0**-24
