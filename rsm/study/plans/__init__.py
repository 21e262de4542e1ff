"""A study's first design, and what it can be expected to show."""
