"""The prices and thresholds of time, each with its reason. Prices are in nats."""

#: A longer wait, in usual steps, is a gap. Months of 28 to 31 days stay inside it; a missed step does not.
GAP_STEPS = 1.5
#: The same where steps are uneven. Random arrivals wait that many medians once in 30 times.
UNEVEN_GAP_STEPS = 5.0
#: A wait this near a whole number of steps lies on their grid. A short month is 0.1 off.
GRID_SLACK = 0.15
#: With fewer single steps among the waits, too few rows would have a past, and the steps count as uneven.
LEAST_FILLED_GRID = 1 / 3
#: A part of the week counts as closed if so many weeks lack it. Fewer could do so by chance.
LEAST_WEEKS = 3
#: The share of the rows that may be spent as the past of others, where the user has not asked for lags.
MOST_PASTLESS_SHARE = 0.25
#: Lags of memory that are always allowed for: two for a damped swing, and one for measurement noise.
MEMORY_LAGS = 3
#: The weight that measurement noise gives a second lag is about its share of a step. Less does no harm.
LEAST_SECOND_LAG = 0.05
#: Terms from the past in one variable's regression. More would be a dense graph, at a cubic cost.
MOST_PAST_TERMS = 12
#: Autocorrelations are summed over at most this many lags.
MOST_AUTOCORRELATIONS = 1_000
#: Of a break, beside the log of the number of rows, for where it is: the odds of any other change.
BREAK_COST = 3.0
#: Fewer rows say too little of a period's spread, and one odd row could make a period.
LEAST_PERIOD_ROWS = 10
#: Places tried for a break, and pairs whose correlation is watched. They bound the memory at 100 MB or so.
MOST_BREAK_PLACES, MOST_BREAK_PAIRS = 10_000, 200
#: In the search for breaks an innovation counts as at most so many sds, which a Gaussian hardly passes.
WILD_INNOVATION = 3.5
#: So many of the largest steps are drawn in before they set the scale. A Gaussian's sd loses 2% by that.
WILD_STEP_SHARE = 0.02
#: Of a cycle, beside the log of the number of frequencies tried. It is high since the background is a guess.
CYCLE_COST = 12.0
#: A wave that returns less often cannot be told from drift, and periods follow it well enough.
LEAST_CYCLES = 8
#: Two cycles, such as the day and the week, with three harmonics each.
MOST_WAVES = 6
#: Levels of a nominal column that time looks at one by one. The rest are rarer than 1 in 8, and go together.
MOST_WATCHED_LEVELS = 8
#: Past so many columns, the context is chosen by straight lines alone. With curves it takes 150 MB.
MOST_BENT_COLUMNS = 1_500
#: With more steps than this, a series is no swing with steps on it. Each costs a further fit.
MOST_STEPS_ON_SWING = 8
