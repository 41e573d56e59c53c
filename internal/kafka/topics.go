package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"
)

// The bounds on a batch: the least that the client takes, and the default of max.message.bytes.
const (
	minBatch     = 1024
	defaultBatch = 1_000_012
)

var (
	topicName      = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	errNoTopicName = errors.New("not a topic's name: Kafka allows up to 249 ASCII letters, digits, dots, dashes and underscores")
)

// CheckTopic reports whether Kafka allows name for a topic.
func CheckTopic(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%.300q is %w", name, errNoTopicName)
	}
	return nil
}

// topics knows which topics exist. A record for any other is kept from the
// client, which would hold it for seconds, and ask about its topic for ever.
type topics struct {
	// batches maps each topic that was found to the bytes that a batch for it may have.
	batches sync.Map
	lookups singleflight.Group
}

func (t *topics) batchSize(topic string) int32 {
	if size, found := t.batches.Load(topic); found {
		return size.(int32)
	}
	return defaultBatch
}

// find returns nil if the topic exists. It creates none.
func (t *topics) find(ctx context.Context, cluster kmsg.Requestor, topic string) error {
	if _, found := t.batches.Load(topic); found {
		return nil
	}
	if err := CheckTopic(topic); err != nil {
		return err
	}
	// The lookup serves other callers too. It ends at the latest when the client is closed.
	outcome := t.lookups.DoChan(topic, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		err := lookUp(ctx, cluster, topic)
		if err == nil {
			t.batches.Store(topic, askBatchSize(ctx, cluster, topic))
		}
		return nil, err
	})
	select {
	case result := <-outcome:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func lookUp(ctx context.Context, cluster kmsg.Requestor, topic string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	reply, err := request.RequestWith(ctx, cluster)
	if err != nil {
		return err
	}
	for _, found := range reply.Topics {
		if err := kerr.ErrorForCode(found.ErrorCode); !errors.Is(err, kerr.LeaderNotAvailable) {
			return err
		}
	}
	return nil
}

// askBatchSize returns the default if the topic takes more, or if the account may not ask.
func askBatchSize(ctx context.Context, cluster kmsg.Requestor, topic string) int32 {
	const setting = "max.message.bytes"
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{setting}}}
	reply, err := request.RequestWith(ctx, cluster)
	if err != nil || len(reply.Resources) == 0 {
		return defaultBatch
	}
	for _, config := range reply.Resources[0].Configs {
		if config.Name == setting && config.Value != nil {
			if size, err := strconv.ParseInt(*config.Value, 10, 32); err == nil {
				return max(minBatch, min(int32(size), defaultBatch))
			}
		}
	}
	return defaultBatch
}

func listTopics(ctx context.Context, cluster kmsg.Requestor) (names []string, err error) {
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, cluster)
	if err != nil {
		return nil, err
	}
	for _, topic := range reply.Topics {
		if topic.Topic != nil {
			names = append(names, *topic.Topic)
		}
	}
	return names, nil
}
