"""The runs to add to a fit."""
