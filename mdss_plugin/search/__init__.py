"""What a searcher is given, and all the search code of our own."""
