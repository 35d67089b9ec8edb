package main

import (
	"os"
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
)

// usualMemoryLimit leaves room, under 128 MB, for the program's code and for what the collector overshoots.
const usualMemoryLimit = 72 << 20

// memoryLimitFor rises with a live heap that is larger than foreseen. Under a fixed limit the collector
// would then run without pause.
func memoryLimitFor(liveHeap int64) int64 {
	const runtimeOwn = 12 << 20 // stacks, and the collector's own tables
	return max(usualMemoryLimit, runtimeOwn+liveHeap+liveHeap/2)
}

// tuneCollector trades memory that a run has to spare for fewer collections, unless the user has tuned it.
func tuneCollector() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(400)
	followLiveHeap([]runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}})
}

// followLiveHeap sets the limit now, and again after each collection.
func followLiveHeap(live []runtimemetrics.Sample) {
	runtimemetrics.Read(live)
	debug.SetMemoryLimit(memoryLimitFor(int64(live[0].Value.Uint64())))
	runtime.AddCleanup(new(*int), followLiveHeap, live) // a pointer, as tiny plain values are not freed singly
}
