package client

import (
	"context"

	"github.com/docload/docload/loader/target"
)

// ScanAll visits every document of a scan once, continuing by key after a lost cursor or connection.
// An error of visit ends it.
func ScanAll(ctx context.Context, from target.Target, scan target.Scan, retry Retry, visit func(target.Stored) error) error {
	retry = WithDefaults(retry)
	scan.Timeout = retry.Timeout
	retries := retry.backoff()
	isLimited := scan.Limit > 0
	var last []byte
	for {
		err := from.Scan(ctx, scan, func(stored target.Stored) error {
			last = append(last[:0], stored.Doc...)
			retries.Reset()
			if isLimited {
				scan.Limit--
			}
			return visit(stored)
		})
		if !isRetryable(err) {
			return asUsage(err)
		}
		if isLimited && scan.Limit == 0 {
			return nil
		}
		if err := retries.Wait(ctx, err, 0); err != nil {
			return err
		}
		if last != nil {
			scan.After, last = last, nil
		}
	}
}
