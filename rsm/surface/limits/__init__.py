"""How well new runs will meet their specifications."""
