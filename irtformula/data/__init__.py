"""Reading, reshaping and coding of response data."""
