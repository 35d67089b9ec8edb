package export

import (
	"cmp"
	"context"

	"github.com/docload/docload/internal/frames"
)

type visitor = func(item []byte) error

// Items are handed from one goroutine to another in blocks, of which so many are under way.
const blocks, blockBytes = 4, 1 << 20

func visitAll(block []byte, visit visitor) error {
	for _, item := range frames.All(block) {
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}

// relay runs produce beside visit, so that neither waits while the other does. Visit gets all that was
// produced, even before a failure.
func relay(ctx context.Context, produce func(context.Context, visitor) error, visit visitor) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	full := make(chan []byte, blocks)
	spare := make(chan []byte, blocks)
	for range blocks {
		spare <- nil
	}
	var produceErr, visitErr error
	go func() {
		defer close(full)
		block := <-spare
		produceErr = produce(ctx, func(item []byte) error {
			block = frames.Append(block, item)
			if len(block) < blockBytes {
				return nil
			}
			full <- block
			block = <-spare
			return context.Cause(ctx)
		})
		full <- block
	}()
	for block := range full {
		if visitErr == nil {
			visitErr = visitAll(block, visit)
		}
		if visitErr != nil {
			stop()
		}
		if cap(block) > 2*blockBytes { // one large document must not hold its room for good
			block = nil
		}
		spare <- block[:0]
	}
	return cmp.Or(visitErr, produceErr)
}
