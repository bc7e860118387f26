"""The indexes that read every pair from a table: a function's, or the user's own."""
