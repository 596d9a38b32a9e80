"""Validated, immutable models. Nothing here solves or draws."""
