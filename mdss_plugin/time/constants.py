"""The prices and thresholds of time, each with its reason. Prices are in nats."""

#: The share of the rows that may be spent as the past of others, where the user has not asked for lags.
MOST_PASTLESS_SHARE = 0.25
#: Lags of memory that are always allowed for: two for a damped swing, and one for measurement noise.
MEMORY_LAGS = 3
#: Fewer rows say too little of a period's spread, and one odd row could make a period.
LEAST_PERIOD_ROWS = 10
#: In the search for breaks an innovation counts as at most so many sds, which a Gaussian hardly passes.
WILD_INNOVATION = 3.5
#: A wave that returns less often cannot be told from drift, and periods follow it well enough.
LEAST_CYCLES = 8
#: Levels of a nominal column that time looks at one by one. The rest are rarer than 1 in 8, and go together.
MOST_WATCHED_LEVELS = 8
