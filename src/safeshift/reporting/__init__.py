"""From aggregate scores to tables and figures. Never imports torch."""
