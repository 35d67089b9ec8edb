package main

import (
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"testing"
)

func TestMemoryLimitFollowsTheLiveHeap(t *testing.T) {
	followLiveHeap([]runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}})
	held := make([]byte, 3*usualMemoryLimit)
	newUser(t, nil).await("the limit to leave room", func() bool {
		runtime.GC()
		return debug.SetMemoryLimit(-1) > int64(len(held))*5/4
	})
	runtime.KeepAlive(held)
}
