// Package stopwatch adds up time from many goroutines.
package stopwatch

import (
	"sync/atomic"
	"time"
)

// Stopwatch is a sum of times. The zero value is ready for use.
type Stopwatch struct{ nanoseconds atomic.Int64 }

// AddSince adds the time from start until now.
func (s *Stopwatch) AddSince(start time.Time) { s.nanoseconds.Add(int64(time.Since(start))) }

// Total returns the sum.
func (s *Stopwatch) Total() time.Duration { return time.Duration(s.nanoseconds.Load()) }
