"""Many fits at once, on this machine or on any executor."""
