"""The claims, and the rules that judge them."""
