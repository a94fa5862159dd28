"""Turn logits into scores, predictions, metrics and tests."""
