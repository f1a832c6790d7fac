"""The gateway's link to the hub: `connection.Uplink` carries a `conversation.Conversation` over MQTT."""
