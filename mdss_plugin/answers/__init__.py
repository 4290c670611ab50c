"""What is asked of a graph: effects, suspects, attributions and interventions."""
