"""Private servers on loopback for the Kafka tests and the Kafka benchmark."""
