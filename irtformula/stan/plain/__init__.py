"""The plain Stan program: the model as a statistician would write it for publication."""
