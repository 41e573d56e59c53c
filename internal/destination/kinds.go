package destination

import (
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/fault"
)

// A kind is one way to deliver.
type kind struct {
	// key is the task's key that configures it.
	key string
	// schemes are the URL schemes that choose it, where kinds share a key.
	schemes []string
	// remote says that it calls over a network, so a timeout and an outage grace apply by default.
	remote bool
	// arrays says that a batch goes as one JSON array. Otherwise each item is sent alone.
	arrays bool
	// workers is the default of the task's workers, or zero for the library's. A broker
	// confirms many messages at once, so it is only quick while many await their confirms.
	workers int
	// build reads the kind's section of the config, and opens no connection.
	build func(*builder) sender
}

// kinds is every kind of destination. To add one, write its file and give it a row.
var kinds = []kind{
	{key: "webhook", remote: true, arrays: true, build: newWebhook},
	{key: "command", arrays: true, build: newCommand},
	{key: "publish", schemes: []string{"nats", "tls", "ws", "wss"}, remote: true, build: newJetStream},
	{key: "publish", schemes: []string{"kafka"}, remote: true, workers: 256, build: newKafka},
	{key: "publish", schemes: []string{"amqp", "amqps"}, remote: true, workers: 512, build: newRabbitMQ},
}

// kindOf returns the kind that a task's keys choose, or nil if sql is all there is.
func kindOf(keys config.Task) (*kind, error) {
	key, rawURL := keys.Destination()
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(rawURL)), "://")
	var known []string
	for i, k := range kinds {
		if k.key != key {
			continue
		}
		if k.schemes == nil || slices.Contains(k.schemes, scheme) {
			return &kinds[i], nil
		}
		known = append(known, k.schemes...)
	}
	if key == "" {
		return nil, nil
	}
	return nil, fault.New(key+".url", "must begin with one of %s://, as in %s://HOST:PORT", strings.Join(known, "://, "), known[0])
}

// remoteGrace outlasts an outage that begins on a Friday evening.
const remoteGrace = 72 * time.Hour

func isRemote(keys config.Task) bool {
	k, _ := kindOf(keys)
	return k != nil && k.remote
}

// Workers returns how many deliveries of a task run at a time, or zero for the library's default.
// With batch, each worker has that many messages under way already.
func Workers(keys config.Task) int {
	if k, _ := kindOf(keys); k != nil && keys.Workers == 0 && keys.Batch == 0 {
		return k.workers
	}
	return keys.Workers
}

// Timeout returns the limit on one attempt of a task, or zero for none.
func Timeout(keys config.Task) time.Duration {
	if isRemote(keys) {
		return remoteTimeout(keys)
	}
	return keys.Timeout
}

// OutageGrace returns how long a task's destination may be down before its failures count.
// There is no default for a task that says how long to keep trying, or for a run that must end.
func OutageGrace(keys config.Task, untilEmpty bool) time.Duration {
	if keys.OutageGrace != nil {
		return *keys.OutageGrace
	}
	ownSchedule := keys.Attempts != 0 || keys.Backoff != config.Backoff{}
	if !isRemote(keys) || ownSchedule || untilEmpty {
		return 0
	}
	return remoteGrace
}
