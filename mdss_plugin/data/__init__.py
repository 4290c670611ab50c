"""From the user's tables and knowledge to a checked, standardised data set."""
