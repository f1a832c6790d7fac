"""A load of many synthetic gateways on one real hub."""
