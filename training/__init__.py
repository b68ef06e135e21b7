"""Recipes for the project's own punctuation models."""
