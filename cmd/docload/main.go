// Command docload streams big, indexed, compressed files into MongoDB or Firestore.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
	_ "time/tzdata" // so that --timezone works in an image with no files

	"github.com/docload/docload/loader"
)

func main() {
	ctx, abort := context.WithCancelCause(context.Background())
	stopping, stop := context.WithCancelCause(ctx)
	a := newApp(stopping)
	go a.watchSignals(stop, abort)
	os.Exit(a.run(ctx, os.Args[1:]))
}

// watchSignals has the first signal drain what is in flight, and the second stop at once.
func (a *app) watchSignals(stop, abort context.CancelCauseFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	a.console.logger().Warn("stopping once what is in flight has finished; signal again to stop at once")
	stop(errInterrupted)
	<-signals
	abort(loader.ErrStopped)
	time.Sleep(time.Second) // to tidy up in; a write to a full pipe would never return
	os.Exit(exitStopped)
}

// The exit codes.
const (
	exitOK         = 0
	exitFailed     = 1
	exitUsage      = 2
	exitIncomplete = 3
	exitHeld       = 4
	exitStopped    = 130
)

func exitCode(err error) int {
	_, isUsage := errors.AsType[*loader.UsageError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, loader.ErrStopped):
		return exitStopped
	case isUsage:
		return exitUsage
	case errors.Is(err, loader.ErrHeld):
		return exitHeld
	case errors.Is(err, loader.ErrIncomplete):
		return exitIncomplete
	}
	return exitFailed
}
