"""One file for each method, named as in params.yaml."""
