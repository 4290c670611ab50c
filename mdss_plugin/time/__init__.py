"""Rows in time. Time adds domains (periods) and further parents (the context); the search stays as it is.

Before the search, `reading` parses the times and `timeline`, with `steps`, says which row follows which.
`structure` then finds the memory (`memory`), effects that a panel's units share (`panels`), `cycles`, and
breaks (`break_features`, `breaks`, `oscillations`). `arrangement` makes each period a domain, and `context`
makes columns of the lags (`deep_lags`, `rules`), cycles and trend. `labelling` offers the breaks alone.

In the search, `model` and `score` wrap any model, and give each family the context that `selection` chooses
by `stepwise` regression. `measurement` drops the lags where measurement noise makes them harmful.

After it, `lagged` lists the lagged causes, `changes` the changes over time and `periods` their dates.
`notes` has the sentences.
"""
