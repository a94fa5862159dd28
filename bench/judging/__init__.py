"""From logits to scores, predictions, metrics and tests."""
