package main

import (
	"os"
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
)

// usualMemoryLimit leaves room, under 128 MB, for the program's code and for what the collector overshoots.
const usualMemoryLimit = 72 << 20

// highestUsualLimit is for a heap of many small objects, which overshoots less and costs more to collect.
const highestUsualLimit = 86 << 20

// tuneCollector trades memory that a run has to spare for fewer collections, unless the user has tuned it.
func tuneCollector() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(400)
	followLiveHeap(usualMemoryLimit)
}

// followLiveHeap sets the memory limit now, and again after each collection. Under a fixed limit, a live
// heap that is larger than foreseen would have the collector run without pause. A collection costs by the
// part of the heap that holds pointers, so twice that is left for garbage, or half of it where memory is
// short. Plain bytes need far less.
func followLiveHeap(leastLimit int64) {
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	runtimemetrics.Read(heap)
	live := int64(heap[0].Value.Uint64())
	withPointers := int64(heap[1].Value.Uint64())
	const runtimeOwn = 12 << 20 // stacks, and the collector's own tables
	ample := runtimeOwn + live + 2*withPointers
	least := runtimeOwn + live + max(withPointers/2, live/8)
	debug.SetMemoryLimit(max(leastLimit, min(ample, highestUsualLimit), least))
	runtime.AddCleanup(new(*int), followLiveHeap, leastLimit) // a pointer, as tiny plain values are not freed singly
}
