package pipeline

import (
	"time"

	"github.com/docload/docload/loader/internal/stopwatch"
)

// waits is where the batcher, through which every record passes, spent its idle time.
type waits struct {
	input, decoding, committing stopwatch.Stopwatch
	backpressure                stopwatch.Stopwatch // of the readers, which the batcher feels as a lack of input
}

// Waits returns how long the run was held up by each of three things, given how long its reads of
// the sources took.
func (p *Pipeline) Waits(readingSources time.Duration) (onSource, onCPU, onCommitter time.Duration) {
	input := p.waits.input.Total()
	decoding := p.waits.decoding.Total()
	committing := p.waits.committing.Total()
	heldBack := max(p.waits.backpressure.Total()-committing-decoding, 0)
	starved := max(input-heldBack, 0)
	onSource = min(starved, readingSources)
	return onSource, starved - onSource + decoding, committing + input - starved
}
