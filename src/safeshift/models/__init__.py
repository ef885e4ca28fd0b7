"""Backbones and the layers that methods put above them."""
