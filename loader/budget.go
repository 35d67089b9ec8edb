package loader

import (
	"context"
	"sync"
)

// memoryBudget bounds the bytes of records between being read and being settled. With the copies that
// requests make of them, it keeps a run under 128 MB.
const memoryBudget = 24 << 20

// budget is a semaphore of bytes whose holders can correct their estimates without waiting.
type budget struct {
	mu    sync.Mutex
	used  int
	freed chan struct{} // closed, and replaced, when bytes come back
}

// acquire waits for room. A record larger than the whole budget is let in alone.
func (b *budget) acquire(ctx context.Context, bytes int) error {
	for {
		b.mu.Lock()
		if b.used == 0 || b.used+bytes <= memoryBudget {
			b.used += bytes
			b.mu.Unlock()
			return nil
		}
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// adjust takes more bytes or, if negative, gives some back.
func (b *budget) adjust(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used += bytes; bytes < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
