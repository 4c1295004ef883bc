"""The local app. It arranges calls of the public functions, and holds no statistics."""
