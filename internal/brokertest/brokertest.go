// Package brokertest gives tests a RabbitMQ queue, a Kafka cluster or a JetStream stream to
// publish to. The first two lie behind a network that fails when it is told to.
package brokertest

// A Message is what a consumer gets.
type Message struct {
	// ID is the delivery id.
	ID string
	// Key is the routing key, or the record's key.
	Key, Body []byte
	Headers   map[string]string
	// ContentType and Persistent are RabbitMQ's, and Partition is Kafka's.
	ContentType string
	Persistent  bool
	Partition   int32
}
