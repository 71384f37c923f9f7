"""What XLA needs and mathematics does not: batching, skipping, keys and compiler options."""
