package config

// Webhook is the HTTP destination.
type Webhook struct {
	URL        string            `yaml:"url,omitempty" doc:"Where to send; the path and query may hold {column}"`
	URLFrom    string            `yaml:"url_from,omitempty" doc:"The value of the row that is its URL, instead of url; it is left out of the body"`
	Allow      List              `yaml:"allow,omitempty" doc:"Addresses or ranges, beside public ones, that url_from may lead to"`
	Method     string            `yaml:"method,omitempty" doc:"Default: POST"`
	Headers    map[string]string `yaml:"headers,omitempty" doc:"Extra headers; values may hold {column}"`
	OmitEmpty  bool              `yaml:"omit_empty,omitempty" doc:"Leave out a header whose value comes out empty"`
	Encoding   string            `yaml:"encoding,omitempty" enum:"json,form" doc:"How the row is written in the body; default: json"`
	Secret     string            `yaml:"secret,omitempty" doc:"Standard Webhooks signing secret; several, separated by spaces, all sign"`
	SecretFrom string            `yaml:"secret_from,omitempty" doc:"The value of the row that is its signing secret, instead of secret; it is left out of the body"`
	OAuth2     *OAuth2           `yaml:"oauth2,omitempty" doc:"Send a bearer token, fetched with client credentials"`
	TLS        TLS               `yaml:"tls,omitempty" doc:"Certificate files, read again when they change"`
	OK         []int             `yaml:"ok,omitempty" doc:"Statuses, beside 2xx, that mean done"`
	Dead       []int             `yaml:"dead,omitempty" doc:"Statuses that make a row dead at once"`
	Expect     Map[JSON]         `yaml:"expect,omitempty" doc:"JSON pointers into the reply, and the values that a 2xx must have there"`
}

// OAuth2 says how to get a token by the client credentials grant.
type OAuth2 struct {
	TokenURL     string `yaml:"token_url,omitempty" required:"true" doc:"Where to ask for a token"`
	ClientID     string `yaml:"client_id,omitempty" required:"true" doc:"The client's id"`
	ClientSecret string `yaml:"client_secret,omitempty" doc:"The client's secret"`
	Scopes       List   `yaml:"scopes,omitempty" doc:"Scopes to ask for"`
}

// TLS names the PEM files for connections to a destination.
type TLS struct {
	CA   string `yaml:"ca,omitempty" path:"true" doc:"Certificates to trust, instead of the system's"`
	Cert string `yaml:"cert,omitempty" path:"true" doc:"Client certificate"`
	Key  string `yaml:"key,omitempty" path:"true" doc:"Private key of the client certificate"`
}

// Publish is the destination for message brokers. The URL's scheme chooses the broker.
type Publish struct {
	URL        string            `yaml:"url,omitempty" required:"true" doc:"The broker: kafka://HOST:9092, amqp://USER:PASSWORD@HOST/VHOST or nats://HOST:4222"`
	Subject    string            `yaml:"subject,omitempty" doc:"NATS: the subject; may hold {column}"`
	Topic      string            `yaml:"topic,omitempty" doc:"Kafka: the topic, which must exist; may hold {column}"`
	Key        string            `yaml:"key,omitempty" doc:"Kafka: the key, which chooses the partition; may hold {column}"`
	Exchange   string            `yaml:"exchange,omitempty" doc:"RabbitMQ: the exchange, which must exist; default: the one that routes by a queue's name"`
	RoutingKey string            `yaml:"routing_key,omitempty" doc:"RabbitMQ: the routing key; may hold {column}"`
	Headers    map[string]string `yaml:"headers,omitempty" doc:"Kafka and RabbitMQ: headers of the message; values may hold {column}"`
	TLS        *TLS              `yaml:"tls,omitempty" doc:"Kafka and RabbitMQ: certificate files. For Kafka this turns TLS on, even as {}"`
	SASL       *SASL             `yaml:"sasl,omitempty" doc:"Kafka: how to log in"`
}

// SASL is an account of a Kafka cluster.
type SASL struct {
	Mechanism string `yaml:"mechanism,omitempty" required:"true" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512" doc:"As in the Java client's sasl.mechanism"`
	User      string `yaml:"user,omitempty" required:"true" doc:"The account's name"`
	Password  string `yaml:"password,omitempty" required:"true" doc:"The account's password"`
}

// Destination returns the key that gives the task's destination, and the URL where that key
// serves several kinds. The key is empty if sql is all there is.
func (t Task) Destination() (key, url string) {
	switch {
	case t.Webhook != nil:
		return "webhook", ""
	case t.Command != nil:
		return "command", ""
	case t.Publish != nil:
		return "publish", t.Publish.URL
	}
	return "", ""
}
