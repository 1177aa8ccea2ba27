"""Profiles, clusters and rules: what a table shows without a model of a target."""
