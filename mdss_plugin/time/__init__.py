"""Rows in time: their order, their memory, and the periods and cycles in them."""
