package main

import (
	"flag"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	likeReference = flag.Bool("like-reference", false, "use the reference consumer's timers")
	static        = flag.Bool("static", false, "be a static member, named after the instance")
)

// tuning gives the options that the flags ask for, so that a benchmark compares libraries and not their settings.
func tuning() []kgo.Opt {
	flag.Parse()
	var options []kgo.Opt
	if *likeReference {
		options = append(options,
			kgo.RetryBackoffFn(func(int) time.Duration { return 150 * time.Millisecond }),
			kgo.MetadataMinAge(100*time.Millisecond),
			kgo.MetadataMaxAge(time.Second),
			kgo.HeartbeatInterval(500*time.Millisecond),
			kgo.FetchMaxWait(250*time.Millisecond),
			kgo.AutoCommitInterval(100*time.Millisecond),
			kgo.ProducerLinger(0),
		)
	}
	if *static {
		options = append(options, kgo.InstanceID(os.Getenv("ACKID_INSTANCE")))
	}
	return options
}
