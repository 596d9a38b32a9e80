"""Learners, and the answer key that grades them."""
