"""Each module here lists some `registry.Case` in `CASES`. Adding the file is all it takes."""
