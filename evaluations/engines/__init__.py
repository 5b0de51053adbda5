"""Requests to arms and the reading of their answers. The only package that calls out."""
