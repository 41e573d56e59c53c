package rabbitmq

import (
	"fmt"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MaxName is the most bytes in an exchange's name, a routing key or a header's name.
const MaxName = 255

// A Message is published as persistent and mandatory.
type Message struct {
	Exchange, RoutingKey string
	// ID is the message_id.
	ID          string
	ContentType string
	Headers     []Header
	Body        []byte
}

// A Header has text for its value.
type Header struct{ Name, Value string }

// fit reports what would keep m from being written in frames of that size.
// Trying it would cost every other message on the connection its confirm.
func (m Message) fit(frameSize int) error {
	for _, field := range [][2]string{{"routing key", m.RoutingKey}, {"message id", m.ID}, {"content type", m.ContentType}} {
		if len(field[1]) > MaxName {
			return fmt.Errorf("the %s has %d bytes, and RabbitMQ's limit is %d", field[0], len(field[1]), MaxName)
		}
	}
	if !utf8.ValidString(m.RoutingKey) {
		return fmt.Errorf("the routing key %q is not UTF-8 text", m.RoutingKey)
	}
	// The properties share one frame. These cover the lengths and types that are written with them.
	const perFrame, perHeader = 64, 6
	size := perFrame + len(m.ID) + len(m.ContentType)
	for _, h := range m.Headers {
		size += perHeader + len(h.Name) + len(h.Value)
	}
	if frameSize > 0 && size > frameSize {
		return fmt.Errorf("the headers have %d bytes, and RabbitMQ's limit (frame_max) is %d", size, frameSize)
	}
	return nil
}

func (m Message) publishing() amqp.Publishing {
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: m.ID, ContentType: m.ContentType, Timestamp: time.Now(), Body: m.Body}
	if len(m.Headers) > 0 {
		p.Headers = make(amqp.Table, len(m.Headers))
		for _, h := range m.Headers {
			p.Headers[h.Name] = h.Value
		}
	}
	return p
}
