"""Decides which jobs a study needs, for the Snakefile. Never imports torch."""
