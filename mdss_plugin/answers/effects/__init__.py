"""Effects, estimated from the rows. The graph and the knowledge only choose what to adjust for."""
