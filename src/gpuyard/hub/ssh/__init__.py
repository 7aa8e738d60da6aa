"""Users' public keys, and who may enter which container with them."""
