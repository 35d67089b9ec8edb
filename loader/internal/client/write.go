package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docload/docload/loader/target"
)

var errLeaseShort = errors.New("the database has not renewed this run's lease")

// Write implements Collection. A failed try is sent again as it was, never judged by reading: only a
// write's reply shows that it is durable. Appends are the exception, as they would be doubled.
func (c *Client) Write(ctx context.Context, writes []*target.Write, doubt *Doubt) error {
	if c.wouldHarmIfLate(writes) {
		if err := c.lease.AllowOverwrites(ctx); err != nil {
			return err
		}
	}
	retries := c.caller.NewRetries()
	var cause error
	for len(writes) > 0 {
		turn := c.window.wait(ctx, c.fitting(writes))
		request := writes[:turn.docs]
		writes = writes[len(request):]
		again, err := c.send(ctx, turn, request, doubt)
		if err != nil {
			return err
		}
		if len(again) < len(request) {
			retries.Reset()
		}
		if len(again) == 0 {
			continue
		}
		failure := again[0].Err
		if cause == nil || !errors.Is(failure, errLeaseShort) { // a short lease is only a sign of the real cause
			cause = failure
		}
		c.caller.noteFailure(ctx, failure)
		if err := retries.Wait(ctx, cause); err != nil {
			return err
		}
		if !errors.Is(failure, errLeaseShort) { // or they were not sent
			if again, err = c.withoutAppended(ctx, again, doubt); err != nil {
				return err
			}
		}
		writes = append(again, writes...)
	}
	return nil
}

func (c *Client) wouldHarmIfLate(writes []*target.Write) bool {
	return c.lateCreatesDouble || slices.ContainsFunc(writes, func(w *target.Write) bool { return w.Op != target.Create })
}

// fitting returns how many of the writes go in the next request.
func (c *Client) fitting(writes []*target.Write) int {
	room := c.requestBytes.get()
	for i, w := range writes {
		room -= w.Size
		if room < 0 {
			return max(i, 1)
		}
	}
	return len(writes)
}

// send makes one request, and returns the writes that are to be tried again.
func (c *Client) send(ctx context.Context, turn *turn, request []*target.Write, doubt *Doubt) (again []*target.Write, err error) {
	deadline, err := c.try(ctx, turn, request)
	if kind := target.KindOf(err); kind == target.TooLarge || kind == target.Refused {
		return nil, c.split(ctx, request, err, doubt)
	}
	var final error
	isInDoubt := false
	for _, w := range request {
		if err != nil {
			w.Err = err
		}
		switch kind := target.KindOf(w.Err); {
		case w.Err == nil, kind == target.Conflict, kind == target.Refused:
		case kind == target.Throttled:
			again = append(again, w)
		case kind == target.Transient:
			again = append(again, w)
			isInDoubt = true
		case kind == target.Denied, kind == target.Invalid:
			final = w.Err
		default:
			final, isInDoubt = w.Err, true
		}
	}
	if wasSent := !deadline.IsZero(); isInDoubt && wasSent {
		c.noteDoubt(request, deadline, doubt)
	}
	return again, final
}

// try returns the request's deadline if it was sent.
func (c *Client) try(ctx context.Context, turn *turn, request []*target.Write) (time.Time, error) {
	defer turn.release()
	if turn.err != nil {
		return time.Time{}, turn.err
	}
	started := time.Now()
	if err := c.pacer.wait(ctx, len(request)); err != nil {
		return time.Time{}, err
	}
	c.paced.AddSince(started)
	deadline, held := c.lease.Deadline()
	if !held {
		return time.Time{}, &target.Fault{Kind: target.Transient, Err: errLeaseShort}
	}
	for _, w := range request {
		w.Err = nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	started = time.Now()
	err := c.writeMeasured(ctx, turn, request)
	c.writing.AddSince(started)
	const slowLinkBytes = 1 << 20
	if c.caller.timedOut(err, time.Since(started)) && target.SizeOf(request) > slowLinkBytes {
		c.requestBytes.lowerTo(target.SizeOf(request) / 2)
	}
	return deadline, err
}

// split finds the write that had a request refused whole, by sending its halves.
func (c *Client) split(ctx context.Context, request []*target.Write, refusal error, doubt *Doubt) error {
	if len(request) == 1 {
		request[0].Err = &target.Fault{Kind: target.Refused, Err: refusal}
		return nil
	}
	if target.KindOf(refusal) == target.TooLarge {
		c.requestBytes.lowerTo(target.SizeOf(request) / 2)
	}
	doubt.MayHaveLanded = true // the server may have applied some before it refused
	for _, w := range request {
		w.Err = refusal
	}
	request, err := c.withoutAppended(ctx, request, doubt)
	if err != nil {
		return err
	}
	half := len(request) / 2
	if err := c.Write(ctx, request[:half], doubt); err != nil {
		return err
	}
	return c.Write(ctx, request[half:], doubt)
}

// travelTime is allowed beyond a deadline, as the server's clock starts when the request arrives.
func travelTime(retry Retry) time.Duration { return retry.Timeout / 40 }

// LongestWrite is how long after it was sent a write may land.
func LongestWrite(retry Retry) time.Duration { return retry.Timeout + travelTime(retry) }

func (c *Client) noteDoubt(request []*target.Write, deadline time.Time, doubt *Doubt) {
	deadline = deadline.Add(travelTime(c.caller.retry))
	doubt.MayHaveLanded = true
	if c.wouldHarmIfLate(request) && deadline.After(doubt.SafeAt) {
		doubt.SafeAt = deadline
	}
	c.lease.NoteDoubt(deadline)
}
