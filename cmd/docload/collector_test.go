package main

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestMemoryLimitFollowsTheLiveHeap(t *testing.T) {
	followLiveHeap(usualMemoryLimit)
	held := make([]*int, usualMemoryLimit/4) // twice the limit
	newUser(t, nil).await("the limit to leave room", func() bool {
		runtime.GC()
		return debug.SetMemoryLimit(-1) > 3*usualMemoryLimit
	})
	runtime.KeepAlive(held)
}
