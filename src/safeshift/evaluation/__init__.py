"""From predictions and labels to aggregate scores. Never imports torch."""
