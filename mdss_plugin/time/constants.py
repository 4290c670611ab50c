"""The thresholds that several parts of the time extension share, each with its reason."""

#: The share of the rows that may be lost to serve as lags of others, where the user has not asked for lags.
MOST_LOST_SHARE = 0.25
#: Lags of memory that are always allowed for: two for a damped oscillation, and one for measurement noise.
MEMORY_LAGS = 3
#: Fewer rows say too little of a period's spread, and one odd row could make a period.
LEAST_PERIOD_ROWS = 10
#: Innovations are winsorised at so many sds, which a Gaussian passes once in 2,000 rows.
WINSOR_SDS = 3.5
#: A wave that returns less often cannot be told from drift, and periods follow it well enough.
LEAST_CYCLES = 8
#: Levels of a nominal column that get an indicator each. The rest are rarer than 1 in 8, and go together.
MOST_INDICATORS = 8
