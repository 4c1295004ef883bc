"""The intermediate representation evaluated over draws in NumPy."""
