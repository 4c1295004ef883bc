"""What is done with draws: summaries, diagnostics, predictions and storage."""
