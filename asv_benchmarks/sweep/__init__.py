"""Many small races, to find where fastknn gains least. Each module lists its cells in `CASES`."""
