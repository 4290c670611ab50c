"""How far each variable left its baseline, and how much of that its causes explain."""
