package client

import "sync"

// limit is a size that the requests in flight adjust together. It is never below 1.
type limit struct {
	mu    sync.Mutex
	value int
}

func newLimit(value int) *limit { return &limit{value: max(value, 1)} }

func (l *limit) get() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

func (l *limit) lowerTo(value int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = max(min(l.value, value), 1)
}

func (l *limit) raiseTo(value int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = max(l.value, value)
}
