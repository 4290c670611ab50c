"""Pictures of a result, drawn with matplotlib alone."""
