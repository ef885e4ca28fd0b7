"""Measure and avoid negative transfer when an image classifier moves to a new site."""
