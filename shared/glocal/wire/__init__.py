"""What gateways and the hub say to each other. docs/formats.md describes the protocol."""
