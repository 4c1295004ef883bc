"""The model as the user wrote it, in frozen types."""
