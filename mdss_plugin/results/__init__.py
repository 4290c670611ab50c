"""What a search returns, and its forms as text, file and picture."""
