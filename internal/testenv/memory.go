package testenv

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// MemoryMB reads a figure of Linux's, such as VmRSS. It is 0 elsewhere, and once the process has ended.
func MemoryMB(pid int, figure string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kilobytes int
	_, _ = fmt.Sscan(rest, &kilobytes)
	return (kilobytes*1024 + 999_999) / 1_000_000
}

// WatchPeakMB yields the peak of a process's memory once it has ended. The figure that the system gives
// for a child would not do: it includes its parent's memory, which the child shared before it started.
func WatchPeakMB(pid int) <-chan int {
	result := make(chan int, 1)
	started := time.Now()
	go func() {
		peak := 0
		for now := MemoryMB(pid, "VmHWM"); now > 0; now = MemoryMB(pid, "VmHWM") {
			peak = now
			time.Sleep(min(max(time.Since(started)/10, 2*time.Millisecond), 50*time.Millisecond))
		}
		result <- peak
	}()
	return result
}
