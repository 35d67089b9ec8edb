package input

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/docload/docload/loader/internal/stopwatch"
)

// Traffic counts what a file's source has delivered. It may be read while the file is.
type Traffic struct {
	received, decompressed atomic.Int64
	waiting                stopwatch.Stopwatch
}

// Received returns the bytes as the source has them.
func (t *Traffic) Received() int64 { return t.received.Load() }

// ReceivedFor returns about how many of those gave so many decompressed bytes.
func (t *Traffic) ReceivedFor(decompressed int64) int64 {
	return int64(float64(t.Received()) * float64(decompressed) / float64(max(t.decompressed.Load(), 1)))
}

// Waited returns how long the source has been waited for.
func (t *Traffic) Waited() time.Duration { return t.waiting.Total() }

type countedReader struct {
	source  io.Reader
	traffic *Traffic
}

func (c countedReader) Read(p []byte) (int, error) {
	defer c.traffic.waiting.AddSince(time.Now())
	n, err := c.source.Read(p)
	c.traffic.received.Add(int64(n))
	return n, err
}
