"""Acting and replaying: the only two definitions of a step."""
