// Package brokers tests the command's relays to RabbitMQ and to a fake Kafka, while processes, networks and brokers fail.
package brokers
