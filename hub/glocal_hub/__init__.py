"""The hub: the pool of uploads, the global model and the fleet's credentials."""
