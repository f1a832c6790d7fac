"""Who may join the fleet: the certificate authority, bundles and the broker's rules."""
